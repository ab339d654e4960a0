//! BM25 over words and over character 4-grams, averaged as z-scores.

use rustc_hash::FxHashMap;

use super::vector::standardise;
use crate::support::terms::{self, Term};

const SATURATION: f32 = 2.0;
const LENGTH_WEIGHT: f32 = 0.75;

#[derive(Default)]
struct Bm25 {
    /// For each term, the documents that have it, in order, and how often.
    postings: FxHashMap<Term, Vec<(u32, f32)>>,
    lengths: Vec<f32>,
}

impl Bm25 {
    /// Adds to the last document.
    fn add(&mut self, term: Term, weight: f32) {
        let document = self.lengths.len() - 1;
        self.lengths[document] += weight;
        let postings = self.postings.entry(term).or_default();
        match postings.last_mut() {
            Some((last, frequency)) if *last as usize == document => *frequency += weight,
            _ => postings.push((document as u32, weight)),
        }
    }

    fn scores(&self, mut query: Vec<Term>) -> Vec<f32> {
        let documents = self.lengths.len() as f32;
        let mean_length = self.lengths.iter().sum::<f32>() / documents;
        let mut scores = vec![0.0; self.lengths.len()];
        query.sort_unstable();
        for repeats in query.chunk_by(|a, b| a == b) {
            let Some(postings) = self.postings.get(&repeats[0]) else { continue };
            // A word that a request repeats counts for more, but not for as many times.
            let emphasis = (repeats.len() as f32).sqrt();
            let holders = postings.len() as f32;
            let rarity = (1.0 + (documents - holders + 0.5) / (holders + 0.5)).ln();
            for (document, frequency) in postings {
                let length = 1.0 - LENGTH_WEIGHT
                    + LENGTH_WEIGHT * self.lengths[*document as usize] / mean_length;
                scores[*document as usize] += emphasis * rarity * frequency * (SATURATION + 1.0)
                    / (frequency + SATURATION * length);
            }
        }
        standardise(scores)
    }
}

#[derive(Default)]
pub struct Lexical {
    words: Bm25,
    grams: Bm25,
}

impl Lexical {
    /// Each document is some texts, each with how many times it counts.
    pub fn new(documents: impl Iterator<Item = Vec<(String, f32)>>) -> Self {
        let mut index = Self::default();
        // Stemming is most of the work, and most words come many times.
        let mut known = FxHashMap::<String, (Vec<Term>, Vec<Term>)>::default();
        for document in documents {
            index.words.lengths.push(0.0);
            index.grams.lengths.push(0.0);
            for (text, weight) in document {
                for token in terms::tokens(&text) {
                    let (words, grams) = known
                        .entry(token)
                        .or_insert_with_key(|token| terms_of(std::slice::from_ref(token)));
                    words.iter().for_each(|term| index.words.add(*term, weight));
                    grams.iter().for_each(|term| index.grams.add(*term, weight));
                }
            }
        }
        index
    }

    pub fn scores(&self, query: &str) -> Vec<f32> {
        let (words, grams) = terms_of(&terms::tokens(query));
        self.words
            .scores(words)
            .into_iter()
            .zip(self.grams.scores(grams))
            .map(|(a, b)| (a + b) / 2.0)
            .collect()
    }

    pub fn has_word(&self, document: usize, term: Term) -> bool {
        self.words.postings.get(&term).is_some_and(|postings| {
            postings.binary_search_by_key(&document, |(at, _)| *at as usize).is_ok()
        })
    }
}

fn terms_of(tokens: &[String]) -> (Vec<Term>, Vec<Term>) {
    let (mut words, mut grams) = (Vec::new(), Vec::new());
    for token in tokens {
        terms::each_word(token, |term, _| words.push(term));
        terms::each_gram(token, |term| grams.push(term));
    }
    (words, grams)
}
