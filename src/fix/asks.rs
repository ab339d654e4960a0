//! The orders for a batch of drafts. A lesson's are worded here too, since a small writer follows
//! an example only as far as its task reads the same.

pub struct Asks {
    pub aim: Aim,
    /// The required parameters, whose values each message must state.
    pub details: Vec<String>,
    pub from_instructions: bool,
    pub chinese: bool,
}

pub enum Aim {
    Skill,
    /// With the rival's name, as it is spoken.
    NearMiss(String),
    SmallTalk,
}

impl Asks {
    pub fn task(&self, need: &str, count: usize) -> String {
        let language = if self.chinese { "Chinese" } else { "the language of the text above" };
        let mut task = format!("{need}\nWrite {count} user messages, in {language}.");
        match &self.aim {
            // Shown instructions, a small writer follows them, unless it has an occasion to ask on.
            Aim::Skill if self.from_instructions => {
                task += " Each asks the assistant to do that job, in few words and with another verb each time. Before each, make up its occasion in brackets.";
            }
            Aim::Skill => {}
            // Asked for requests that resemble the rival's, a small writer writes the rival's.
            Aim::NearMiss(rival) => {
                task += &format!(
                    " Each asks for that, and says in passing that it is not about \"{rival}\"."
                );
            }
            Aim::SmallTalk => task += " Each is only thanks, a greeting or small talk.",
        }
        // Without them, a model rightly asks before it calls. A small writer states them only if it
        // has made them up first.
        if !self.details.is_empty() {
            task += &format!(
                " Before each, make up its {} in brackets, as a user would give it: a number, a name or a date. The message must state that.",
                self.details.join(" and ")
            );
        }
        // Straight into Chinese, a small writer gives one sentence over and over.
        if self.chinese {
            task += " Before each, put it in English in brackets.";
        }
        task
    }
}
