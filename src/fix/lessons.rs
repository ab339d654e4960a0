//! Worked examples for the writer. Told what to write, a small one echoes what it was given; shown,
//! it finds words of its own. They come first, so a server's cache holds them.

use super::asks::{Aim, Asks};
use super::writer::Lesson;

/// Without the brackets, a broad skill takes over its neighbour's job, and their drafts contradict.
pub fn glossary_task(entries: &str) -> String {
    format!(
        "Functions of one app:\n{entries}Name the app's business and the language of that text. Then, for each function, put in brackets what it alone deals with, and say in everyday English what a person wants from it, so that no two sound alike."
    )
}

pub fn of_a_glossary() -> Lesson<String> {
    Lesson {
        task: glossary_task(
            "- get menu: Menu lookup.\n- get dish: Dish lookup.\n- book table: Holds.\n- reply to review: Answers.\n",
        ),
        answer: "Business: restaurants. Language: English.
- get menu: [the choice, not one dish] The person wants to know what is served today, or what it costs.
- get dish: [the contents, not the choice] The person wants to know what is in one meal, how big it is or how hot.
- book table: [seats, not food] The person wants seats to be kept for later, usually for a family meal, a date or a party.
- reply to review: [after the visit, not before] The person wants an answer to be written for them, usually because a diner complained or gave praise."
            .into(),
    }
}

const TABLE: &str = "Write short messages that people would send to an assistant when they need a tool. They do not know of the tool. Each message is a different situation, in everyday words that the tool's name and description do not use.

Tool: book_table: Restaurant reservations made easy! Find and reserve a table.";
const TABLE_EXPLAINED: &str =
    "Tool: book table\nThe person wants a place to be held at a restaurant.";
const LOAN: &str = "Tool: renew loan\nThe person wants to keep a borrowed book for longer.";
const LETTER: &str = "The person wants the assistant to do this job for them: \"Write a one-page … to an employer: the post, two strengths, and a polite close.\"";

const FROM_A_DESCRIPTION: &str = "1. Can you get four of us into Luigi's on Friday?
2. I need somewhere quiet for an anniversary dinner.
3. Is any sushi place free at eight?
4. Save us two seats for Sunday brunch.
5. Where can twelve colleagues eat tomorrow?";

const WITH_DETAILS: &str = "1. [book: 4471] Can I hang on to book 4471 until March?
2. [book: 208] I'm only halfway through book 208, and it's due tomorrow.
3. [book: 9135] Give me two more weeks with book 9135.
4. [book: 662] I'll be abroad when book 662 is due back. Help!";

const NEAR_MISS_WITH_DETAILS: &str =
    "1. [book: 12] I'm not bringing book 12 back yet, I need another week.
2. [book: 530] Before I drop off book 530, could I have it until June?";

const NEAR_MISS: &str = "1. I'm not bringing the novel back yet, give me another week.
2. Before I drop the atlas off, could I have it until June?";

const FROM_INSTRUCTIONS: &str =
    "1. [occasion: a nursing job] Can you draft a page to go with my CV for the nursing job?
2. [occasion: a vacancy at Acme] Please write to the employer about the post at Acme.
3. [occasion: a chef's post] Would you introduce me to the restaurant in one page?
4. [occasion: a school is hiring] Help me word my two strengths for the school.";

const IN_CHINESE: &str =
    "1. [English: Any room for four on Friday night?] 周五晚上四个人，还有位子吗？
2. [English: I need somewhere quiet for our anniversary.] 结婚纪念日想找个安静的地方吃饭。
3. [English: Get me a private room.] 帮我订个包间。
4. [English: Twelve of us have nowhere to eat tomorrow.] 明天十二个同事聚餐，还没着落呢。";

const IN_CHINESE_WITH_DETAILS: &str = "1. [book: 4471] [English: Can I hang on to book 4471 until March?] 4471 号书能借到三月吗？
2. [book: 208] [English: I'm only halfway through book 208, and it's due tomorrow.] 208 号书明天到期，我才看了一半。
3. [book: 9135] [English: Give me two more weeks with book 9135.] 9135 号书再让我看两周吧。";

const NEAR_MISS_IN_CHINESE: &str = "1. [English: I'm not bringing the novel back yet, give me another week.] 小说先不还了，再让我看一周。
2. [English: Before I drop the atlas off, could I have it until June?] 地图册不急着还的话，能借到六月吗？";

/// Only those that `asks` calls for, since a small writer copies whatever it is shown, such as the brackets.
pub fn of_drafting(asks: &Asks) -> Vec<Lesson<String>> {
    let plain =
        || Asks { aim: Aim::Skill, details: vec![], from_instructions: false, chinese: false };
    let near = || Asks { aim: Aim::NearMiss("return book".into()), ..plain() };
    let with_book = |asks| Asks { details: vec!["book".into()], ..asks };
    let in_chinese = |asks| Asks { chinese: true, ..asks };
    let (details, chinese) = (!asks.details.is_empty(), asks.chinese);
    let near_misses = matches!(asks.aim, Aim::NearMiss(_)) && !details;
    let all = [
        (true, TABLE, plain(), FROM_A_DESCRIPTION),
        (details, LOAN, with_book(near()), NEAR_MISS_WITH_DETAILS),
        (details, LOAN, with_book(plain()), WITH_DETAILS),
        (
            asks.from_instructions,
            LETTER,
            Asks { from_instructions: true, ..plain() },
            FROM_INSTRUCTIONS,
        ),
        (chinese && !details, TABLE_EXPLAINED, in_chinese(plain()), IN_CHINESE),
        (chinese && details, LOAN, in_chinese(with_book(plain())), IN_CHINESE_WITH_DETAILS),
        (near_misses && !chinese, LOAN, near(), NEAR_MISS),
        (near_misses && chinese, LOAN, in_chinese(near()), NEAR_MISS_IN_CHINESE),
    ];
    let lesson = |(applies, need, asks, answer): (bool, _, Asks, &str)| {
        applies.then(|| Lesson {
            task: asks.task(need, answer.lines().count()),
            answer: answer.into(),
        })
    };
    all.into_iter().filter_map(lesson).collect()
}

/// Each answer goes beyond its requests, since a description that fits only those helps no others.
pub struct Rewriting {
    pub name: &'static str,
    pub task: &'static str,
    pub sentence: &'static str,
    pub occasions: &'static str,
}

const OF_A_MENU: Rewriting = Rewriting {
    name: "get_menu",
    task: "Rewrite the description of this tool, so that an assistant picks it at the right times.
get_menu(branch): Menu lookup.
It should have been picked for these, but the assistant did otherwise:
- Is the soup at branch 12 vegan? → get_reviews",
    sentence: "Shows the menu: dishes, drinks, prices and allergens.",
    occasions: "Gets a restaurant's dishes, drinks, prices, portions and allergens. Use when the user asks what is served, how much something costs, or what is in it.",
};

const OF_A_LOAN: Rewriting = Rewriting {
    name: "renew_loan",
    task: "Rewrite the description of this tool, so that an assistant picks it at the right times.
renew_loan(book): Changes a loan.
It was rightly picked for these:
- Renew book 77.
It should have been picked for these, but the assistant did otherwise:
- I'm only halfway through book 208. → return_book",
    sentence: "Renews a loan, to keep a borrowed book for longer.",
    occasions: "Extends the time for a book that the user still has. Use when the user wants to keep it longer, hang on to it, push back the due date, or will be late.",
};

const OF_A_LETTER: Rewriting = Rewriting {
    name: "cover-letter",
    task: "Rewrite the description of this tool, so that an assistant picks it at the right times.
cover-letter: Writes text. Write a one-page letter to an employer about a vacancy: the post, two strengths, and a polite close.
It was rightly picked for these:
- Write my cover letter.
It should have been picked for these, but the assistant did otherwise:
- Help me word my strengths for the school. → resume",
    sentence: "Writes a cover letter to an employer about a vacancy.",
    occasions: "Writes a cover letter to an employer. Use when the user applies for a job, answers a vacancy, or wants a page to go with a CV.",
};

const OF_A_MENU_IN_CHINESE: Rewriting = Rewriting {
    name: "get_menu",
    task: "改写这个工具的描述，让助手在合适的时候选用它。
get_menu: 查菜。
这些请求本该选它，但助手没有：
- 这个汤是素的吗？ → get_reviews",
    sentence: "查询餐厅的菜品、价格和过敏原。",
    occasions: "查询餐厅的菜品、酒水、价格、分量和过敏原。用户问有什么吃的、多少钱、菜里有什么时使用。",
};

const OF_A_LOAN_IN_CHINESE: Rewriting = Rewriting {
    name: "renew_loan",
    task: "改写这个工具的描述，让助手在合适的时候选用它。
renew_loan: 改借阅。
这些请求选它是对的：
- 帮我续借。
这些请求本该选它，但助手没有：
- 这本书我才看了一半。 → return_book",
    sentence: "续借图书，推迟还书的日期。",
    occasions: "延长用户手里图书的借期。用户想多借几天、晚点再还、推迟到期日，或来不及看完时使用。",
};

pub fn of_rewriting(is_chinese: bool, has_instructions: bool) -> [Rewriting; 2] {
    match (is_chinese, has_instructions) {
        (true, _) => [OF_A_MENU_IN_CHINESE, OF_A_LOAN_IN_CHINESE],
        (false, true) => [OF_A_MENU, OF_A_LETTER],
        (false, false) => [OF_A_MENU, OF_A_LOAN],
    }
}
