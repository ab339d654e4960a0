//! Decompresses a body piece by piece, up to a limit.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use crate::support::{limits, lock};

pub struct Inflater {
    decoder: Box<dyn Write + Send>,
    plain: Arc<Mutex<Vec<u8>>>,
}

struct Sink {
    plain: Arc<Mutex<Vec<u8>>>,
    written: usize,
    limit: usize,
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.written += bytes.len();
        if self.written > self.limit {
            return Err(io::Error::other(format!("it is over {}", limits::describe(self.limit))));
        }
        lock(&self.plain).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Inflater {
    /// `encoding` is as in `Content-Encoding`.
    pub fn new(encoding: &str, limit: usize) -> io::Result<Self> {
        let plain = Arc::<Mutex<_>>::default();
        let sink = Sink { plain: plain.clone(), written: 0, limit };
        let decoder: Box<dyn Write + Send> = match encoding {
            "" => Box::new(sink),
            "gzip" | "x-gzip" => Box::new(flate2::write::MultiGzDecoder::new(sink)),
            "deflate" => Box::new(flate2::write::ZlibDecoder::new(sink)),
            "br" => Box::new(brotli_decompressor::DecompressorWriter::new(sink, 1 << 14)),
            "zstd" => Box::new(zstd::stream::write::Decoder::new(sink)?),
            other => return Err(io::Error::other(format!("its encoding, {other}, is unknown"))),
        };
        Ok(Self { decoder, plain })
    }

    /// What these bytes add.
    pub fn take(&mut self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        self.decoder.write_all(bytes)?;
        self.decoder.flush()?;
        Ok(std::mem::take(&mut lock(&self.plain)))
    }

    pub fn whole(encoding: &str, bytes: &[u8], limit: usize) -> io::Result<Vec<u8>> {
        Self::new(encoding, limit)?.take(bytes)
    }
}
