//! Worked examples of drafting. Told what to write, a small writer echoes the description or
//! advertises the tool; shown, it writes as a user. They come first, so a server's cache holds them.

use super::writer::Lesson;

const FROM_A_DESCRIPTION: Lesson = Lesson {
    task: "Write short messages that people would send to an assistant when they need a tool. They do not know of the tool. Each message is a different situation, in everyday words that the tool's name and description do not use.

Tool: book_table: Restaurant reservations made easy! Find and reserve a table.
Write 5 user messages, in the language of the text above.",
    answer: "1. Can you get four of us into Luigi's on Friday?
2. I need somewhere quiet for an anniversary dinner.
3. Is any sushi place free at eight?
4. Save us two seats for Sunday brunch.
5. Where can twelve colleagues eat tomorrow?",
};

const WITH_DETAILS: Lesson = Lesson {
    task:
        "Tool: renew loan
The person wants to keep a borrowed book for longer.
Write 4 user messages, in the language of the text above. Before each, make up its book in brackets. The message must state that.",
    answer: "1. [book: 4471] Can I hang on to book 4471 until March?
2. [book: 208] I'm only halfway through book 208, and it's due tomorrow.
3. [book: 9135] Give me two more weeks with book 9135.
4. [book: 662] I'll be abroad when book 662 is due back. Help!",
};

const NEAR_MISS_WITH_DETAILS: Lesson = Lesson {
    task: "Tool: renew loan
The person wants to keep a borrowed book for longer.
Write 2 user messages, in the language of the text above. Each asks for that, and says in passing that it is not about \"return book\". Before each, make up its book in brackets. The message must state that.",
    answer: "1. [book: 12] I'm not bringing book 12 back yet, I need another week.
2. [book: 530] Before I drop off book 530, could I have it until June?",
};

const NEAR_MISS: Lesson = Lesson {
    task: "Tool: renew loan
The person wants to keep a borrowed book for longer.
Write 2 user messages, in the language of the text above. Each asks for that, and says in passing that it is not about \"return book\".",
    answer: "1. I'm not bringing the novel back yet, give me another week.
2. Before I drop the atlas off, could I have it until June?",
};

const FROM_INSTRUCTIONS: Lesson = Lesson {
    task: "Tool: cover-letter: Helps applicants. Write a one-page letter to an employer: the post, two strengths, and a polite close.
Write 4 user messages, in the language of the text above. Each asks the assistant to do that job. Do not do it yourself.",
    answer: "1. Draft a letter to go with my CV for the nursing job.
2. What should I tell the hiring manager at Acme?
3. I'm applying to be a chef. Can you introduce me in a page?
4. Help me explain to the school why I'd be a good teacher.",
};

const IN_CHINESE: Lesson = Lesson {
    task: "Tool: book table
The person wants a place to be held at a restaurant.
Write 4 user messages, in Chinese.",
    answer: "1. 周五晚上四个人，还有位子吗？
2. 结婚纪念日想找个安静的地方吃饭。
3. 帮我订个包间。
4. 明天十二个同事聚餐，还没着落呢。",
};

/// What a batch asks of the writer.
pub struct Asks {
    pub details: bool,
    pub near_misses: bool,
    pub from_instructions: bool,
    pub chinese: bool,
}

impl Asks {
    /// No others, since a small writer copies whatever it is shown, such as the brackets.
    pub fn lessons(&self) -> Vec<Lesson> {
        let all = [
            (FROM_A_DESCRIPTION, true),
            (NEAR_MISS_WITH_DETAILS, self.details),
            (WITH_DETAILS, self.details),
            (FROM_INSTRUCTIONS, self.from_instructions),
            (IN_CHINESE, self.chinese),
            (NEAR_MISS, self.near_misses && !self.details),
        ];
        all.into_iter().filter_map(|(lesson, applies)| applies.then_some(lesson)).collect()
    }
}
