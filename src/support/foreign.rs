//! JSON that another program wrote.
//!
//! JavaScript writes an escape such as `\ud83d` where it has cut an emoji in half. Rust's strings
//! cannot hold that, so here it is read as U+FFFD.

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};

use super::limits;

const ESCAPE_LENGTH: usize = r"\ud83d".len();

pub fn json<T: DeserializeOwned>(source: &str) -> serde_json::Result<T> {
    serde_json::from_str(source).or_else(|error| match without_lone_surrogates(source) {
        Cow::Owned(mended) => serde_json::from_str(&mended),
        Cow::Borrowed(_) => Err(error),
    })
}

/// The text keeps its length and its lines, so a parser's positions still hold.
pub fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    let unit_at = |at: usize| {
        let digits = json.get(at..at + ESCAPE_LENGTH)?.strip_prefix(r"\u")?;
        u16::from_str_radix(digits, 16).ok()
    };
    let (mut mended, mut read) = (Cow::Borrowed(json), 0);
    for (at, _) in json.match_indices('\\') {
        if at < read {
            continue;
        }
        read = match unit_at(at) {
            Some(0xD800..=0xDBFF)
                if matches!(unit_at(at + ESCAPE_LENGTH), Some(0xDC00..=0xDFFF)) =>
            {
                at + 2 * ESCAPE_LENGTH
            }
            Some(0xD800..=0xDFFF) => {
                mended.to_mut().replace_range(at..at + ESCAPE_LENGTH, r"\ufffd");
                at + ESCAPE_LENGTH
            }
            _ => at + 2,
        };
    }
    mended
}

/// The same for a stream of JSON Lines that a library will parse.
pub fn lines(stream: impl AsyncRead + Unpin + Send + 'static) -> impl AsyncRead + Unpin {
    let (mut writer, reader) = tokio::io::duplex(1 << 16);
    tokio::spawn(async move {
        let mut stream = BufReader::new(stream);
        loop {
            let (mut line, mut limited) =
                (Vec::new(), (&mut stream).take(limits::SKILL_OUTPUT as u64));
            if limited.read_until(b'\n', &mut line).await? == 0 {
                return std::io::Result::Ok(());
            }
            match str::from_utf8(&line) {
                Ok(text) => writer.write_all(without_lone_surrogates(text).as_bytes()).await?,
                Err(_) => writer.write_all(&line).await?,
            }
        }
    });
    reader
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_half_a_pair_is_replaced() {
        for (written, read) in [
            (r#""a\ud83d""#, "a\u{fffd}"),
            (r#""\uDE00\ud83d\ud83d\ude00é""#, "\u{fffd}\u{fffd}😀é"),
            (r#""\\ud83d \\\ud83d\n""#, "\\ud83d \\\u{fffd}\n"),
        ] {
            assert_eq!(super::json::<String>(written).unwrap(), read);
        }
        assert!(super::json::<String>(r#""\ud83"#).is_err());
    }
}
