//! Arithmetic on embeddings and on lists of scores.

pub type Vector = Vec<f32>;

pub fn floats(bytes: &[u8]) -> Vector {
    bytes.as_chunks().0.iter().map(|four| f32::from_le_bytes(*four)).collect()
}

pub fn unit(mut vector: Vector) -> Vector {
    let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt().max(f32::EPSILON);
    vector.iter_mut().for_each(|x| *x /= length);
    vector
}

/// Z-scores, which put BM25 and cosines on one scale.
pub fn standardise(mut values: Vec<f32>) -> Vec<f32> {
    let count = values.len() as f32;
    let mean = values.iter().sum::<f32>() / count;
    let deviation = (values.iter().map(|value| (value - mean).powi(2)).sum::<f32>() / count).sqrt();
    values.iter_mut().for_each(|value| {
        *value = if deviation > 1e-6 { (*value - mean) / deviation } else { 0.0 }
    });
    values
}
