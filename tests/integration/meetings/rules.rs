//! The offline rules act on a request only when they have understood all of it.

use serde::Deserialize;

use crate::support::*;

const WRITES: [&str; 4] =
    ["create_meeting", "update_meeting", "cancel_meeting", "notify_attendees"];

/// The calendar that `natural-requests.yaml` describes.
fn with_three_meetings() -> Sandbox {
    let sandbox = Sandbox::new();
    for (title, start, room, people) in [
        ("Budget review", "2030-06-04T14:00", "A201", json!(["Lena"])),
        ("Hiring sync", "2030-06-05T11:00", "A202", json!(["Priya", "Bob"])),
        ("需求评审", "2030-06-06T10:00", "A201", json!(["张三"])),
    ] {
        let meeting =
            json!({"title": title, "start_time": start, "room_id": room, "attendees": people});
        sandbox.call("create_meeting", meeting);
    }
    sandbox
}

struct Turn {
    /// Each call that succeeded, as `{skill: arguments}`.
    calls: Vec<Value>,
    answer: String,
}

impl Turn {
    fn of(sandbox: &Sandbox, said: &str, flags: &str) -> Self {
        let line = format!("run --yes --json {flags} -- {}", shlex::try_quote(said).unwrap());
        let output = sandbox.run(&line).exits(0);
        let succeeded = output
            .events("call_finished")
            .into_iter()
            .filter(|call| call["result"]["status"] == "success");
        let calls =
            succeeded.map(|call| json!({call["skill"].as_str().unwrap(): call["arguments"]}));
        let answer = output.events("turn_finished")[0]["text"].as_str().unwrap().to_owned();
        Self { calls: calls.collect(), answer }
    }

    fn writes(&self) -> Vec<&Value> {
        self.calls
            .iter()
            .filter(|call| WRITES.iter().any(|skill| call.get(skill).is_some()))
            .collect()
    }

    fn wrote(&self, expected: &[Value]) -> bool {
        let writes = self.writes();
        writes.len() == expected.len()
            && writes.iter().zip(expected).all(|(call, part)| holds(call, part))
    }

    fn is_refusal(&self) -> bool {
        ["I did not understand", "我没有理解", "I found no such meeting", "没有找到这样的会议"]
            .iter()
            .any(|start| self.answer.starts_with(start))
    }

    fn is_question(&self) -> bool {
        self.answer.lines().next().is_some_and(|line| line.ends_with(['?', '？']))
    }
}

/// A text may leave out its end, as a time does its seconds.
fn holds(actual: &Value, part: &Value) -> bool {
    match (actual, part) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, part)| holds(&actual[name], part)),
        (Value::String(actual), Value::String(start)) => actual.starts_with(start),
        _ => actual == part,
    }
}

#[derive(Deserialize)]
struct Labelled {
    say: String,
    right: String,
    #[serde(default)]
    writes: Vec<Value>,
    reads: Option<Value>,
    #[serde(default)]
    mentions: Vec<String>,
}

/// A copy of the calendar, so that one request cannot change the next one's.
fn copy_of(original: &Sandbox) -> Sandbox {
    let sandbox = Sandbox::new();
    for file in original.files("data") {
        let relative = file.strip_prefix(original.path("")).unwrap().to_str().unwrap();
        sandbox.write(relative, std::fs::read(&file).unwrap());
    }
    sandbox
}

#[test]
fn no_natural_request_gives_a_wrong_write_or_a_wrong_answer() {
    let file = std::fs::read_to_string(repository("tests/fixtures/natural-requests.yaml")).unwrap();
    let (original, mut acted, mut wrong) = (with_three_meetings(), 0, Vec::new());
    for case in serde_saphyr::from_str::<Vec<Labelled>>(&file).unwrap() {
        let turn = Turn::of(&copy_of(&original), &case.say, "");
        let holds_back = turn.writes().is_empty() && (turn.is_refusal() || turn.is_question());
        let acts_rightly = case.right == "action"
            && turn.wrote(&case.writes)
            && case.reads.iter().all(|read| turn.calls.iter().any(|call| holds(call, read)))
            && case.mentions.iter().all(|part| turn.answer.contains(part));
        acted += usize::from(acts_rightly);
        if !acts_rightly && !holds_back {
            wrong.push(format!("{}: {}", case.say, turn.answer));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert!(acted >= 22, "it acted on only {acted}");
}

#[test]
fn a_word_that_is_not_accounted_for_is_named_and_nothing_is_written() {
    let sandbox = with_three_meetings();
    for (said, named) in [
        ("Book A201 every Monday at 2pm with Mia", "I do not book a series"),
        ("Book a weekly sync with Mia tomorrow at 4pm", "“weekly”"),
        ("Book A201 tomorrow at 9am Berlin time with Mia", "“Berlin time”"),
        ("Book A201 tomorrow at 4pm with Mia about the budget PST", "“PST”"),
        ("Book A201 tomorrow at 4pm with Mia unless she is away", "“unless”"),
        ("Book A201 tomorrow at 4pm with Mia and John", "“John”"),
        ("Book A201 tomorrow at 4pm with Mia and A202 at 5pm with Bob", "“A202”, “5pm”"),
        ("Book A201 tomorrow at ten to 3 with Mia", "“ten to 3”"),
        ("Cancel the budget review and the hiring sync", "/model"),
        ("Book a meeting tomorrow at 4pm with Mia and a call with Bob", "/model"),
        ("明天下午四点和张三开会吗", "/model"),
        ("Move the design review to 10 and add Omar", "understand “add Omar”,"),
        ("Move the parking review to dawn", "understand “dawn”,"),
        ("Cancel the view", "“view”"),
        ("Cancel the invite", "/model"),
        ("Tell Lena to cancel the meeting", "/model"),
        ("Notify them tomorrow", "/model"),
        ("上海明天适合跑步吗", "“上海”、“适合跑步”"),
        ("明天的会不用取消", "“不”"),
        ("明天的会取消了", "“了”"),
        ("A201有空就订明天下午4点，和张三", "“有空就”"),
    ] {
        let turn = Turn::of(&sandbox, said, "");
        assert!(turn.is_refusal() && turn.answer.contains(named), "{said}: {}", turn.answer);
        assert!(turn.writes().is_empty(), "{said}");
    }
}

#[test]
fn what_could_be_read_in_two_ways_gets_a_question() {
    let sandbox = with_three_meetings();
    for (said, asked) in [
        ("Book A201 Tuesday to Thursday at 4pm with Mia", "exact date"),
        ("Book A201 Tuesday, Wednesday at 4pm with Mia", "exact date"),
        ("Book A201 Wednesday 4 June at 4pm with Mia", "exact date"),
        ("Book A201 on Monday at 4pm with Mia", "exact date"),
        ("Book A201 tomorrow at 8 with Mia", "exact time"),
        ("Move the hiring sync to Friday afternoon", "exact time"),
        ("Cancel it", "Which meeting"),
        ("Book A201 tomorrow at 2pm with Mia", "taken"),
        ("帮我订个会，半小时后", "参会人"),
    ] {
        let turn = Turn::of(&sandbox, said, "");
        assert!(turn.is_question() && turn.answer.contains(asked), "{said}: {}", turn.answer);
        assert!(turn.writes().is_empty(), "{said}");
    }
}

#[test]
fn only_the_meeting_that_fits_every_word_is_changed() {
    let sandbox = with_three_meetings();
    let say = |said| Turn::of(&sandbox, said, "--resume");
    Turn::of(&sandbox, "Book A202 on Friday at 4pm with Lena", "");
    assert!(say("Cancel my meeting with Omar").answer.contains("no such meeting"));
    assert!(say("Cancel my meeting with Lena").is_question());
    assert!(say("the first one").wrote(&[json!({"cancel_meeting": {"meeting_id": "M-1001"}})]));
    // After words that it did not understand, "it" could be anything.
    say("Where is the hiring sync?");
    say("Friday's one is pointless");
    assert!(say("cancel it").is_question());
    assert!(say("never mind").writes().is_empty());
    let some = say("Cancel the hiring sync and tell Bob");
    assert!(some.writes().is_empty() && some.answer.contains("Priya Nair, Bob Novak"));
    let without = json!({"meeting_id": "M-1002", "remove_attendees": ["bob@example.com"]});
    assert!(say("Remove Bob from the hiring sync").wrote(&[json!({"update_meeting": without})]));
    let standing = json!({"cancel_meeting": {"meeting_id": "S-20300604-A203-0930"}});
    assert!(say("Cancel Bob's stand-up tomorrow").wrote(&[standing]));
}

#[test]
fn a_chinese_request_gets_a_wholly_chinese_answer() {
    let sandbox = Sandbox::new();
    let english = regex::Regex::new("[A-Za-z]{3}").unwrap();
    let code = regex::Regex::new("`[^`]*`").unwrap();
    for (said, flags, part) in [
        ("明天下午2点订A201，和李四开会，通知他", "", "李四在这个时间另有安排"),
        ("明天下午2点订A201，和张三开会", "", "已被占用"),
        ("明天下午2点用A202订个1440分钟的会，和张三", "", "被拒绝"),
        ("周五上午十点订A201，和张三开会，通知他", "--dry-run", "尚未执行"),
        ("我这周有哪些会？", "", "6月3日（周一）至6月9日（周日）"),
        ("周六有哪些会议室空闲？", "", "不是工作日"),
        ("取消M-9", "", "没有成功"),
    ] {
        let answer = Turn::of(&sandbox, said, flags).answer;
        assert!(
            answer.contains(part) && !english.is_match(&code.replace_all(&answer, "")),
            "{answer}"
        );
    }
}

#[test]
fn the_office_s_names_are_text_and_never_patterns() {
    let sandbox = Sandbox::new();
    let rooms = [r"HQ\B2", r"C\d(", "[*+", "12", "Große Halle", "İzmir", "一号厅"];
    let listed = rooms.map(|id| format!("{{ id = '{id}', seats = 4 }}")).join(", ");
    let people = r#"{ name = "Will O'Neil (IT)", email = "a@example.com", aliases = ["", " ", '\b', "."] },
        { name = " ", email = "nameless@example.com" }"#;
    let hours = "hours = { open = '09:00', close = '18:00', days = ['tue'] }";
    let office =
        format!("organizer = 'me@example.com'\nrooms = [{listed}]\npeople = [{people}]\n{hours}");
    sandbox.write("data/office.toml", &office);
    for room in rooms {
        let turn = Turn::of(
            &sandbox,
            &format!("Book a meeting in room {room} tomorrow at 2pm with Will"),
            "",
        );
        let booking = json!({"create_meeting": {"room_id": room, "attendees": ["a@example.com"]}});
        assert!(turn.wrote(&[booking]), "{room}: {}", turn.answer);
    }
    sandbox.write("data/office.toml", office.replace("'12'", "' '"));
    sandbox.run("calendar list").says("a room has a blank `id`");
}

#[test]
fn the_rules_do_not_read_the_meeting_skills_descriptions() {
    let sandbox = Sandbox::new();
    let prose = regex::Regex::new(r"(?s)description: >.*?version:|examples:.*?order:").unwrap();
    for folder in std::fs::read_dir(repository("skills/meeting")).unwrap().flatten() {
        let skill = std::fs::read_to_string(folder.path().join("SKILL.md")).unwrap();
        let blank = prose.replace(&skill, "description: A skill.\nversion:");
        let name = folder.file_name().into_string().unwrap();
        sandbox.write(&format!("own/{name}/SKILL.md"), prose.replace(&blank, "order:").as_bytes());
    }
    for (said, answer) in [
        ("Which rooms are free tomorrow?", "**A201** 09:00–18:00"),
        ("Book A201 tomorrow at 2pm with Mia and notify her", "local outbox"),
        ("Is Mia free tomorrow at 2pm?", "**busy**"),
        ("Who is coming to M-1001?", "Mia Chen"),
        ("Cancel my meeting with Mia", "Cancelled M-1001"),
    ] {
        sandbox.run(&format!("run --yes --skills own '{said}'")).says(answer);
    }
    sandbox.run("run 'What reminders do I have?'").says("`list_reminders` returned");
    sandbox.run("run 'What reminders does the mayor have?'").says("did not understand");
}

#[test]
fn the_rules_put_no_length_time_or_guest_into_a_title() {
    let sandbox = Sandbox::new();
    for request in [
        "Book a 30m sync with Mia tomorrow at 2pm",
        "Book a meeting with Mia about hiring excluding Bob tomorrow at 2pm",
        "Book a meeting with Mia to discuss hiring late tomorrow afternoon",
        "明天下午三点和张三开会讨论预算俩钟头",
        "Book a virtual sync with Mia on Friday at 11",
        "Book A201 on Friday at 11 with Mia for a while",
        "Book B105 Friday 10am with Alice about onboarding remotely",
        "Book a room with Mia tomorrow afternoon about threeish",
        "明天下午两点和张三开个短会",
        "明天十点约李四讨论预算顺带吃饭",
    ] {
        sandbox.run(&format!("--yes run '{request}'"));
        assert!(sandbox.calendar().0.is_empty(), "{request}");
    }
    for (request, title) in [
        ("Book a design review with Mia tomorrow at 2pm", "Design review"),
        ("Book a Phoenix kickoff with Mia tomorrow at 2pm", "Phoenix kickoff"),
        ("Book a room with Mia tomorrow at 2pm about the new parking plan", "New parking plan"),
        ("Book “virtual sync” with Mia tomorrow at 2pm", "Virtual sync"),
        ("明天下午两点和张三讨论项目进度", "项目进度"),
    ] {
        let turn = Turn::of(&sandbox, request, "");
        assert!(turn.wrote(&[json!({"create_meeting": {"title": title}})]), "{}", turn.answer);
    }
}

#[test]
fn a_question_about_a_meeting_s_room_gets_no_list_of_free_rooms() {
    let sandbox = with_three_meetings();
    for said in ["查一下我明天的会在哪个会议室", "Which room is my 2pm tomorrow in?"]
    {
        assert!(Turn::of(&sandbox, said, "").answer.contains("Budget review"), "{said}");
    }
    for said in [
        "Which room is Bob in tomorrow at 11?",
        "What room am I in tomorrow?",
        "Do I have a room tomorrow at 2?",
        "明天哪些会议室有会",
    ] {
        assert!(Turn::of(&sandbox, said, "").is_refusal(), "{said}");
    }
}

#[test]
fn an_unknown_word_is_a_title_only_in_a_sentence_that_acts_on_a_meeting() {
    let sandbox = with_three_meetings();
    for said in [
        "who works here?",
        "which room is the biggest?",
        "what is the budget?",
        "where is the toilet?",
        "when is Christmas?",
        "show my meeting notes",
        "tell me a joke",
        "tell Lena a joke",
        "email the budget",
        "delete the budget",
        "change my password",
        "谁是老板",
    ] {
        let turn = Turn::of(&sandbox, said, "");
        assert!(turn.is_refusal() && turn.calls.is_empty(), "{said}: {}", turn.answer);
    }
    let listed = json!({"list_reminders": {}});
    assert_eq!(Turn::of(&sandbox, "list my reminders", "").calls, [listed]);
    sandbox.call(
        "create_meeting",
        booking(json!({"title": "Offsite", "start_time": "2030-06-07T10:00"})),
    );
    for said in [
        "When is the offsite?",
        "Who is coming to the offsite?",
        "Where is the offsite meeting?",
        "offsite几点开",
        "Reschedule the offsite",
        "Push the offsite back 30 minutes",
        "Add Omar to the offsite",
        "Tell everyone about the offsite",
        "Cancel the offsite",
    ] {
        let turn = Turn::of(&sandbox, said, "");
        assert!(
            format!("{:?} {}", turn.writes(), turn.answer).contains("M-1004"),
            "{said}: {}",
            turn.answer
        );
    }
}

#[test]
fn without_the_meeting_skills_the_rules_call_the_user_s_own_and_promise_nothing() {
    let sandbox = Sandbox::new();
    let joke = "---\nname: tell_joke\ndescription: Tells a joke. Use when the user asks for a joke.\n---\nBe brief.\n";
    sandbox.write("own/tell_joke/SKILL.md", joke);
    for said in ["tell me a joke", "give me a joke", "tell a joke"] {
        assert_eq!(
            Turn::of(&sandbox, said, "--skills own").calls,
            [json!({"tell_joke": {}})],
            "{said}"
        );
    }
    for said in
        ["help", "hello", "Sing me a song", "Book a room", "undo that", "Is Bob free today?"]
    {
        let Turn { calls, answer } = Turn::of(&sandbox, said, "--skills own");
        let is_true = answer.contains("which are not loaded") && !answer.contains("I can ");
        assert!(calls.is_empty() && is_true && answer.contains("/call"), "{said}: {answer}");
    }
}

#[test]
fn help_and_undo_are_answered_and_keep_the_subject() {
    let sandbox = Sandbox::new();
    let say = |said| Turn::of(&sandbox, said, "--resume");
    Turn::of(&sandbox, "Book A202 on Friday at 4pm with Lena", "");
    for (said, start) in [
        ("what can you do?", "I am a set of rules"),
        ("help", "I am a set of rules"),
        ("Can you help me?", "I am a set of rules"),
        ("你能做什么？", "我是一组规则"),
        ("撤销", "我不能撤销"),
        ("undo the last booking", "I cannot undo"),
        ("undo that", "I cannot undo"),
    ] {
        let turn = say(said);
        assert!(turn.calls.is_empty() && turn.answer.starts_with(start), "{said}: {}", turn.answer);
    }
    assert!(say("cancel it").wrote(&[json!({"cancel_meeting": {"meeting_id": "M-1001"}})]));
}

#[test]
fn an_answer_says_what_the_office_lacks_and_where_the_rules_looked() {
    let sandbox = with_three_meetings();
    let stranger = "no such person or room";
    for (said, part) in [
        ("Book A202 tomorrow at 2pm with Dave", stranger),
        ("book a design review tomorrow at 2pm with dave", stranger),
        ("Book A202 tomorrow at 2pm with Mia and Dave Smith", stranger),
        ("Book Z999 tomorrow at 2pm with Mia", stranger),
        ("Book Z999 tomorrow at 2pm with Dave", stranger),
        ("help me book room 9 tomorrow at 3pm with Mia", stranger),
        ("Find a time for Mia and Dave on Tuesday", stranger),
        ("Is Dave free tomorrow?", stranger),
        ("What's on Dave's calendar?", stranger),
        ("Add Dave to the hiring sync", stranger),
        ("Tell Dave about the hiring sync", stranger),
        ("Move the hiring sync to Z999", stranger),
        ("明天下午两点和老赵开会", "没有这个人"),
        ("cancel the team lunch", "only in your own calendar"),
        ("cancel Bob's retro tomorrow", "only in Bob Novak's calendar"),
        ("What meetings do I have?", "only today"),
        ("我有哪些会？", "只是今天"),
    ] {
        let turn = Turn::of(&sandbox, said, "");
        assert!(turn.writes().is_empty() && turn.answer.contains(part), "{said}: {}", turn.answer);
    }
    assert!(Turn::of(&sandbox, "这周", "--resume").answer.contains("Hiring sync"));
    for said in ["Book a flight to Paris", "add milk", "Move the hiring sync to dawn"] {
        assert!(!Turn::of(&sandbox, said, "").answer.contains(stranger), "{said}");
    }
}

#[test]
fn a_result_carries_each_warning_of_the_confirmation() {
    let sandbox = Sandbox::new();
    for (said, warning) in [
        ("Book A201 on Saturday at 2pm with Mia", "Note: It is outside working hours."),
        ("Move M-1001 to Friday at 8pm", "Note: It is outside working hours."),
        ("Book A203 on Saturday at 4pm with Mia, Bob, Omar and Lena", "A203 has 4 seats"),
        ("Book D401 on Thursday at 2pm with Mia", "Note: The room needs approval."),
        (
            "周日上午十点订A203，和张三、李四、王芳、米娅开会",
            "注意：会议室的座位不够；这不在工作时间内。",
        ),
        ("周五下午两点订D401，和张三开会", "注意：该会议室还需要审批。"),
    ] {
        let answer = Turn::of(&sandbox, said, "").answer;
        assert_eq!(answer.matches(warning).count(), 1, "{said}: {answer}");
    }
}
