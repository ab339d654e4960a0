//! Sentence embeddings from a BERT encoder.
//!
//! The vocabulary table, which is most of the multilingual model, stays on disk: only the rows that
//! a text needs are read.
//!
//! `cargo run` optimises the matrix products but not this file. So as much as can be is a product,
//! and the rest is a few plain loops.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayView2, Axis};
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
    bias: Vector,
}

struct Norm {
    weight: Vector,
    bias: Vector,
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
        let positions = self.positions.slice_axis(Axis(0), (..ids.len()).into());
        let input = self.input_norm.of_sum(words, positions);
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
        let (queries, keys) = (self.query.apply(&input), self.key.apply(&input));
        let (values, mut attended) = (self.value.apply(&input), Tokens::zeros(input.raw_dim()));
        let mut scores = Array2::zeros([input.nrows(), input.nrows()]);
        for (head, mut output) in attended.axis_chunks_iter_mut(Axis(1), head_width).enumerate() {
            let own = head * head_width..head * head_width + output.ncols();
            let [queries, keys, values] =
                [&queries, &keys, &values].map(|all| all.slice_axis(Axis(1), own.clone().into()));
            general_mat_mul(
                (head_width as f32).sqrt().recip(),
                &queries,
                &keys.t(),
                0.0,
                &mut scores,
            );
            rows(&mut scores).for_each(softmax);
            general_mat_mul(1.0, &scores, &values, 0.0, &mut output);
        }
        let attended =
            self.attention_norm.of_sum(self.attention_out.apply(&attended), input.view());
        let mut expanded = self.expand.apply(&attended);
        rows(&mut expanded).for_each(gelu);
        self.output_norm.of_sum(self.contract.apply(&expanded), attended.view())
    }
}

impl Linear {
    fn apply(&self, input: &Tokens) -> Tokens {
        let mut output = Tokens::zeros([input.nrows(), self.bias.len()]);
        rows(&mut output).for_each(|row| row.copy_from_slice(&self.bias));
        general_mat_mul(1.0, input, &self.weight.t(), 1.0, &mut output);
        output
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

    /// Normalises `input + residual`.
    fn of_sum(&self, mut input: Tokens, residual: ArrayView2<f32>) -> Tokens {
        let (weight, bias, width) = (&self.weight[..], &self.bias[..], self.bias.len());
        let residuals = residual.rows().into_iter().filter_map(|row| row.to_slice());
        for (row, residual) in rows(&mut input).zip(residuals) {
            let (mut sum, mut squares, mut at) = (0.0, 0.0, 0);
            while at < width {
                row[at] += residual[at];
                sum += row[at] as f64;
                squares += row[at] as f64 * row[at] as f64;
                at += 1;
            }
            let mean = sum / width as f64;
            let deviation = ((squares / width as f64 - mean * mean) as f32 + self.epsilon).sqrt();
            while at > 0 {
                at -= 1;
                row[at] = (row[at] - mean as f32) / deviation * weight[at] + bias[at];
            }
        }
        input
    }
}

/// Every matrix here is laid out row by row.
fn rows(matrix: &mut Array2<f32>) -> impl Iterator<Item = &mut [f32]> {
    matrix.rows_mut().into_iter().filter_map(|row| row.into_slice())
}

fn softmax(scores: &mut [f32]) {
    let (highest, mut sum) = (scores.iter().copied().fold(f32::MIN, f32::max), 0.0);
    for score in scores.iter_mut() {
        *score = (*score - highest).exp();
        sum += *score;
    }
    scores.iter_mut().for_each(|score| *score /= sum);
}

fn gelu(row: &mut [f32]) {
    for x in row {
        *x *= 0.5 * (1.0 + libm::erff(*x * std::f32::consts::FRAC_1_SQRT_2));
    }
}
