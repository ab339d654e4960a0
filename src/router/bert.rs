//! Sentence embeddings from a BERT encoder, with mean pooling.
//!
//! candle-transformers has this too, but would double the build. And the vocabulary table, which is
//! most of the multilingual model, stays on disk here: only the rows that a text needs are read.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow, ensure};
use candle_core::{Device, Module, Tensor};
use candle_nn::{LayerNorm, Linear};
use rayon::prelude::*;
use safetensors::tensor::{Metadata, TensorInfo};
use serde::Deserialize;
use tokenizers::{Tokenizer, TruncationParams};

use super::embedding::{Vector, floats};
use crate::support::{files, formats, lock};

const MOST_TOKENS: usize = 256;

#[derive(Deserialize)]
struct Config {
    num_hidden_layers: usize,
    num_attention_heads: usize,
    layer_norm_eps: f64,
}

struct Weights {
    file: Mutex<File>,
    data_start: u64,
    metadata: Metadata,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    attention_out: Linear,
    attention_norm: LayerNorm,
    expand: Linear,
    contract: Linear,
    output_norm: LayerNorm,
}

pub struct Bert {
    tokenizer: Tokenizer,
    weights: Weights,
    /// Position embeddings, with the one token type already added.
    positions: Tensor,
    input_norm: LayerNorm,
    layers: Vec<Layer>,
    heads: usize,
}

impl Weights {
    fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path).context("model.safetensors")?;
        let mut length = [0; 8];
        file.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length);
        let metadata = serde_json::from_reader(std::io::BufReader::new((&file).take(length)))
            .context("model.safetensors is damaged")?;
        Ok(Self { file: Mutex::new(file), data_start: 8 + length, metadata })
    }

    fn info(&self, name: &str) -> Result<&TensorInfo> {
        let info = self.metadata.info(name).or_else(|| self.metadata.info(&format!("bert.{name}")));
        let info = info.with_context(|| format!("it is not a BERT model: {name} is missing"))?;
        ensure!(info.dtype == safetensors::Dtype::F32, "its weights are not 32-bit floats");
        Ok(info)
    }

    fn read(&self, start: usize, length: usize) -> Result<Vector> {
        let mut bytes = vec![0; length];
        let mut file = lock(&self.file);
        file.seek(SeekFrom::Start(self.data_start + start as u64))?;
        file.read_exact(&mut bytes).context("model.safetensors is cut short")?;
        Ok(floats(&bytes))
    }

    fn tensor(&self, name: &str) -> Result<Tensor> {
        let TensorInfo { shape, data_offsets: (start, end), .. } = self.info(name)?;
        Ok(Tensor::from_vec(self.read(*start, end - start)?, shape.as_slice(), &Device::Cpu)?)
    }

    fn rows(&self, name: &str, rows: &[u32]) -> Result<Tensor> {
        let info = self.info(name)?;
        let [height, width] = info.shape[..] else { return Err(anyhow!("{name} is not a table")) };
        ensure!(
            rows.iter().all(|row| (*row as usize) < height),
            "the tokenizer does not belong to this model"
        );
        let values: Result<Vec<_>> = rows
            .iter()
            .map(|row| self.read(info.data_offsets.0 + *row as usize * width * 4, width * 4))
            .collect();
        Ok(Tensor::from_vec(values?.concat(), (rows.len(), width), &Device::Cpu)?)
    }
}

impl Bert {
    pub fn load(folder: &Path) -> Result<Self> {
        let config: Config = files::load(&folder.join("config.json"), formats::json)?;
        let weights = Weights::open(&folder.join("model.safetensors"))?;
        let pair = |name: &str| -> Result<_> {
            Ok((
                weights.tensor(&format!("{name}.weight"))?,
                weights.tensor(&format!("{name}.bias"))?,
            ))
        };
        let norm = |name: &str| {
            pair(name).map(|(weight, bias)| LayerNorm::new(weight, bias, config.layer_norm_eps))
        };
        let layer = |number: usize| {
            let linear = |name: &str| {
                pair(&format!("encoder.layer.{number}.{name}"))
                    .map(|(weight, bias)| Linear::new(weight, Some(bias)))
            };
            Ok(Layer {
                query: linear("attention.self.query")?,
                key: linear("attention.self.key")?,
                value: linear("attention.self.value")?,
                attention_out: linear("attention.output.dense")?,
                attention_norm: norm(&format!(
                    "encoder.layer.{number}.attention.output.LayerNorm"
                ))?,
                expand: linear("intermediate.dense")?,
                contract: linear("output.dense")?,
                output_norm: norm(&format!("encoder.layer.{number}.output.LayerNorm"))?,
            })
        };
        let (tokenizer, layers) = rayon::join(
            || Tokenizer::from_file(folder.join("tokenizer.json")),
            || (0..config.num_hidden_layers).map(layer).collect::<Result<_>>(),
        );
        let token_type = weights.rows("embeddings.token_type_embeddings.weight", &[0])?;
        let positions =
            weights.tensor("embeddings.position_embeddings.weight")?.broadcast_add(&token_type)?;
        let mut tokenizer = tokenizer.map_err(|error| anyhow!("tokenizer.json: {error}"))?;
        let truncation = TruncationParams {
            max_length: MOST_TOKENS.min(positions.dim(0)?),
            ..TruncationParams::default()
        };
        tokenizer
            .with_padding(None)
            .with_truncation(Some(truncation))
            .map_err(|error| anyhow!(error))?;
        Ok(Self {
            tokenizer,
            positions,
            input_norm: norm("embeddings.LayerNorm")?,
            layers: layers?,
            heads: config.num_attention_heads.max(1),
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
            .encode(crate::support::text::clip(text, MOST_TOKENS * 16), true)
            .map_err(|error| anyhow!(error))?;
        let words = self.weights.rows("embeddings.word_embeddings.weight", encoded.get_ids())?;
        let mut hidden =
            self.input_norm.forward(&(words + self.positions.narrow(0, 0, encoded.len())?)?)?;
        for layer in &self.layers {
            hidden = layer.forward(&hidden, self.heads)?;
        }
        Ok(hidden.mean(0)?.to_vec1()?)
    }
}

impl Layer {
    fn forward(&self, input: &Tensor, heads: usize) -> candle_core::Result<Tensor> {
        let (tokens, width) = input.dims2()?;
        let by_head = |linear: &Linear| {
            linear
                .forward(input)?
                .reshape((tokens, heads, width / heads))?
                .transpose(0, 1)?
                .contiguous()
        };
        let affinity = (by_head(&self.query)? / ((width / heads) as f64).sqrt())?
            .matmul(&by_head(&self.key)?.t()?)?;
        let attended = candle_nn::ops::softmax_last_dim(&affinity)?
            .matmul(&by_head(&self.value)?)?
            .transpose(0, 1)?
            .reshape((tokens, width))?;
        let attended =
            self.attention_norm.forward(&(self.attention_out.forward(&attended)? + input)?)?;
        self.output_norm.forward(
            &(self.contract.forward(&self.expand.forward(&attended)?.gelu_erf()?)? + attended)?,
        )
    }
}
