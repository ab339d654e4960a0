//! Sentence embeddings from a BERT encoder.
//!
//! The vocabulary table, which is most of the multilingual model, stays on disk: only the rows that
//! a text needs are read.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use ndarray::{Array1, Array2, Axis};
use rayon::prelude::*;
use serde::Deserialize;
use tokenizers::{Tokenizer, TruncationParams};

use super::pooling::Pooling;
use super::vector::Vector;
use super::weights::Weights;
use crate::support::{files, formats, text};

const MOST_TOKENS: usize = 256;

/// A row for each token.
type Tokens = Array2<f32>;

#[derive(Deserialize)]
struct Config {
    hidden_size: usize,
    intermediate_size: usize,
    max_position_embeddings: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    layer_norm_eps: f32,
    hidden_act: Option<String>,
}

struct Linear {
    weight: Array2<f32>,
    bias: Array1<f32>,
}

struct Norm {
    weight: Array1<f32>,
    bias: Array1<f32>,
    epsilon: f32,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    attention_out: Linear,
    attention_norm: Norm,
    expand: Linear,
    contract: Linear,
    output_norm: Norm,
}

pub struct Bert {
    tokenizer: Tokenizer,
    weights: Weights,
    /// Position embeddings, with the one token type already added.
    positions: Tokens,
    input_norm: Norm,
    layers: Vec<Layer>,
    head_width: usize,
    pooling: Pooling,
}

impl Bert {
    pub fn load(folder: &Path) -> Result<Self> {
        let config: Config = files::load(&folder.join("config.json"), formats::json)?;
        let (width, length) = (config.hidden_size, config.max_position_embeddings);
        let activation = config.hidden_act.as_deref().unwrap_or("gelu");
        ensure!(activation == "gelu", "its activation is `{activation}`, not gelu");
        let head_width = width.checked_div(config.num_attention_heads).filter(|width| *width > 0);
        let pooling = Pooling::of(folder)?;
        let weights = Weights::open(&folder.join("model.safetensors"))?;
        let (tokenizer, layers) = rayon::join(
            || Tokenizer::from_file(folder.join("tokenizer.json")),
            || {
                (0..config.num_hidden_layers)
                    .map(|number| Layer::load(&weights, &config, number))
                    .collect::<Result<_>>()
            },
        );
        let positions = weights.matrix("embeddings.position_embeddings.weight", [length, width])?
            + weights.rows("embeddings.token_type_embeddings.weight", &[0], width)?;
        let mut tokenizer = tokenizer.map_err(|error| anyhow!("tokenizer.json: {error}"))?;
        let truncation =
            TruncationParams { max_length: MOST_TOKENS.min(length), ..TruncationParams::default() };
        tokenizer
            .with_padding(None)
            .with_truncation(Some(truncation))
            .map_err(|error| anyhow!(error))?;
        Ok(Self {
            tokenizer,
            positions,
            input_norm: Norm::load(&weights, &config, "embeddings.LayerNorm")?,
            layers: layers?,
            head_width: head_width.context("config.json has no attention heads")?,
            pooling,
            weights,
        })
    }

    /// One text at a time on each core: there is no padding to compute or mask.
    pub fn embed_all(&self, texts: &[String]) -> Result<Vec<Vector>> {
        texts.par_iter().map(|text| self.embed(text)).collect()
    }

    fn embed(&self, text: &str) -> Result<Vector> {
        let encoded = self
            .tokenizer
            .encode(text::clip(text, MOST_TOKENS * 16), true)
            .map_err(|error| anyhow!(error))?;
        let (ids, width) = (encoded.get_ids(), self.positions.ncols());
        let words = self.weights.rows("embeddings.word_embeddings.weight", ids, width)?;
        let input =
            self.input_norm.apply(words + self.positions.slice_axis(Axis(0), (..ids.len()).into()));
        let output =
            self.layers.iter().fold(input, |hidden, layer| layer.apply(hidden, self.head_width));
        let pooled = match self.pooling {
            Pooling::Mean => output.mean_axis(Axis(0)),
            Pooling::FirstToken => output.outer_iter().next().map(|first| first.to_owned()),
        };
        Ok(pooled.context("the text has no tokens")?.to_vec())
    }
}

impl Layer {
    fn load(weights: &Weights, config: &Config, number: usize) -> Result<Self> {
        let (width, wide) = (config.hidden_size, config.intermediate_size);
        let linear = |name: &str, outputs, inputs| -> Result<_> {
            let name = format!("encoder.layer.{number}.{name}");
            Ok(Linear {
                weight: weights.matrix(&format!("{name}.weight"), [outputs, inputs])?,
                bias: weights.vector(&format!("{name}.bias"), outputs)?,
            })
        };
        let norm =
            |name: &str| Norm::load(weights, config, &format!("encoder.layer.{number}.{name}"));
        Ok(Self {
            query: linear("attention.self.query", width, width)?,
            key: linear("attention.self.key", width, width)?,
            value: linear("attention.self.value", width, width)?,
            attention_out: linear("attention.output.dense", width, width)?,
            attention_norm: norm("attention.output.LayerNorm")?,
            expand: linear("intermediate.dense", wide, width)?,
            contract: linear("output.dense", width, wide)?,
            output_norm: norm("output.LayerNorm")?,
        })
    }

    fn apply(&self, input: Tokens, head_width: usize) -> Tokens {
        let queries = self.query.apply(&input) / (head_width as f32).sqrt();
        let (keys, mut values) = (self.key.apply(&input), self.value.apply(&input));
        let heads = queries
            .axis_chunks_iter(Axis(1), head_width)
            .zip(keys.axis_chunks_iter(Axis(1), head_width));
        for ((queries, keys), mut values) in
            heads.zip(values.axis_chunks_iter_mut(Axis(1), head_width))
        {
            let attended = softmax(queries.dot(&keys.t())).dot(&values);
            values.assign(&attended);
        }
        let attended = self.attention_norm.apply(self.attention_out.apply(&values) + input);
        let expanded = self.expand.apply(&attended).mapv_into(gelu);
        self.output_norm.apply(self.contract.apply(&expanded) + attended)
    }
}

impl Linear {
    fn apply(&self, input: &Tokens) -> Tokens {
        input.dot(&self.weight.t()) + &self.bias
    }
}

impl Norm {
    fn load(weights: &Weights, config: &Config, name: &str) -> Result<Self> {
        Ok(Self {
            weight: weights.vector(&format!("{name}.weight"), config.hidden_size)?,
            bias: weights.vector(&format!("{name}.bias"), config.hidden_size)?,
            epsilon: config.layer_norm_eps,
        })
    }

    fn apply(&self, mut input: Tokens) -> Tokens {
        let width = input.ncols() as f32;
        for mut row in input.rows_mut() {
            row -= row.sum() / width;
            row /= (row.dot(&row) / width + self.epsilon).sqrt();
        }
        input * &self.weight + &self.bias
    }
}

fn softmax(mut scores: Array2<f32>) -> Array2<f32> {
    for mut row in scores.rows_mut() {
        let highest = row.fold(f32::MIN, |highest, score| highest.max(*score));
        row.mapv_inplace(|score| (score - highest).exp());
        row /= row.sum();
    }
    scores
}

fn gelu(x: f32) -> f32 {
    0.5 * x * (1.0 + libm::erff(x * std::f32::consts::FRAC_1_SQRT_2))
}
