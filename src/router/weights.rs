//! Reads tensors from a safetensors file, whole or a few rows at a time.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};
use ndarray::Array2;
use safetensors::tensor::{Metadata, TensorInfo};

use super::vector::{Vector, floats};
use crate::support::lock;

pub struct Weights {
    file: Mutex<File>,
    data_start: u64,
    metadata: Metadata,
}

impl Weights {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path).context("model.safetensors")?;
        let mut length = [0; 8];
        file.read_exact(&mut length).context("model.safetensors is damaged")?;
        let length = u64::from_le_bytes(length);
        let metadata: Metadata = serde_json::from_reader(BufReader::new((&file).take(length)))
            .context("model.safetensors is damaged")?;
        let data_start = length.saturating_add(8);
        let end = data_start.saturating_add(metadata.data_len() as u64);
        ensure!(file.metadata()?.len() >= end, "model.safetensors is cut short");
        Ok(Self { file: Mutex::new(file), data_start, metadata })
    }

    fn info(&self, name: &str) -> Result<&TensorInfo> {
        let info = self.metadata.info(name).or_else(|| self.metadata.info(&format!("bert.{name}")));
        let info = info.with_context(|| format!("it is not a BERT model: {name} is missing"))?;
        ensure!(info.dtype == safetensors::Dtype::F32, "its weights are not 32-bit floats");
        Ok(info)
    }

    fn read(&self, start: usize, count: usize) -> Result<Vector> {
        let mut bytes = vec![0; count * 4];
        let mut file = lock(&self.file);
        file.seek(SeekFrom::Start(self.data_start + start as u64))?;
        file.read_exact(&mut bytes)?;
        Ok(floats(&bytes))
    }

    pub fn vector(&self, name: &str, length: usize) -> Result<Vector> {
        let info = self.info(name)?;
        ensure!(info.shape == [length], "{name} does not fit config.json");
        self.read(info.data_offsets.0, length)
    }

    pub fn matrix(&self, name: &str, shape: [usize; 2]) -> Result<Array2<f32>> {
        let info = self.info(name)?;
        ensure!(info.shape == shape, "{name} does not fit config.json");
        Ok(Array2::from_shape_vec(shape, self.read(info.data_offsets.0, shape[0] * shape[1])?)?)
    }

    pub fn rows(&self, name: &str, rows: &[u32], width: usize) -> Result<Array2<f32>> {
        let info = self.info(name)?;
        let height = match info.shape[..] {
            [height, own_width] if own_width == width => height,
            _ => bail!("{name} does not fit config.json"),
        };
        let mut values = Vec::new();
        for row in rows.iter().map(|row| *row as usize) {
            ensure!(row < height, "the tokenizer does not belong to this model");
            values.extend(self.read(info.data_offsets.0 + row * width * 4, width)?);
        }
        Ok(Array2::from_shape_vec([rows.len(), width], values)?)
    }
}
