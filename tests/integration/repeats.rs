//! What was done is not done again, and what was taken back is not reported as done.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use crate::support::*;

const ORDER: &str = "steps:
- {id: pay, skill: pay}
- {id: note, skill: note, input_mapping: {n: $.inputs.n}}
- {id: ship, skill: ship, depends_on: [pay, note], input_mapping: {n: $.inputs.n}}";

/// `ship` fails for the number 1.
fn shop(flow: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.script("pay", "", "echo >> ../../paid; [ ! -e ../../crash ] && echo {}");
    sandbox.script("note", "", "cat >> ../../noted; echo {}");
    sandbox.script("ship", "", r#"grep -q 1 && echo '{"status": "error"}' || echo {}"#);
    sandbox.write("w.yaml", flow);
    sandbox
}

fn order(sandbox: &Sandbox, rest: &str) -> Output {
    sandbox.run(&format!("plan w.yaml --skills own --yes -i n={rest}"))
}

fn payments(sandbox: &Sandbox) -> usize {
    sandbox.read("paid").lines().count()
}

#[test]
fn another_input_repeats_no_write_that_does_not_read_it() {
    let after_note = ORDER.replace("skill: pay}", "skill: pay, depends_on: note}");
    for flow in [ORDER, &after_note] {
        let sandbox = shop(flow);
        order(&sandbox, "1").exits(1);
        order(&sandbox, "11").exits(1).says("done earlier");
        order(&sandbox, "2").exits(0).says("done earlier");
        assert_eq!((payments(&sandbox), sandbox.read("noted").lines().count()), (1, 3));
        // That payment now belongs to a finished order, so the next order makes its own.
        order(&sandbox, "3").exits(0);
        assert_eq!(payments(&sandbox), 2);
        order(&sandbox, "1").exits(1);
        assert_eq!(payments(&sandbox), 2);
    }
}

#[test]
fn fresh_pays_again_and_a_renamed_step_does_not() {
    let sandbox = shop(ORDER);
    order(&sandbox, "1").exits(1);
    sandbox.write("w.yaml", ORDER.replace("id: pay", "id: charge").replace("[pay", "[charge"));
    order(&sandbox, "1").exits(1);
    assert_eq!(payments(&sandbox), 1);
    order(&sandbox, "2 --fresh").exits(0);
    order(&sandbox, "3").exits(0);
    assert_eq!(payments(&sandbox), 3);
}

#[test]
fn a_write_in_doubt_needs_a_person_whatever_the_other_inputs() {
    let sandbox = shop(&ORDER.replace("skill: pay}", "skill: pay, depends_on: note}"));
    sandbox.write("crash", "");
    order(&sandbox, "2").exits(1);
    std::fs::remove_file(sandbox.path("crash")).unwrap();
    order(&sandbox, "3").exits(1).says("outcome unknown");
    assert_eq!(payments(&sandbox), 1);
    let mut terminal = sandbox.in_terminal("plan w.yaml --skills own --yes -i n=3");
    terminal.then("Run pay?").send("y").sees("Done: pay, note, ship.");
    assert_eq!(payments(&sandbox), 2);
}

/// A mail server that keeps each recipient, and answers only the first `answers` mails.
struct Post {
    received: Mutex<Vec<String>>,
    answers: AtomicUsize,
}

impl Post {
    fn serving(sandbox: &Sandbox, answers: usize) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        sandbox.settings(&format!("[smtp]\nhost = '127.0.0.1'\nport = {port}\nsecurity = 'none'"));
        let post = Arc::new(Self { received: Mutex::default(), answers: answers.into() });
        let shared = post.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let post = shared.clone();
                std::thread::spawn(move || post.talk(&stream));
            }
        });
        post
    }

    fn talk(&self, mut stream: &TcpStream) -> std::io::Result<()> {
        let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
        let mut recipient = String::new();
        stream.write_all(b"220 ready\r\n")?;
        while let Some(line) = lines.next() {
            if let Some(address) = line.strip_prefix("RCPT TO:<") {
                recipient = address.split('@').next().unwrap().to_owned();
            } else if line == "DATA" {
                stream.write_all(b"354 go on\r\n")?;
                lines.find(|line| line == ".");
                self.received.lock().unwrap().push(recipient.clone());
                let number = self.received().len();
                eventually(|| number <= self.answers.load(Ordering::SeqCst));
            }
            stream.write_all(b"250 ok\r\n")?;
        }
        Ok(())
    }

    fn received(&self) -> Vec<String> {
        self.received.lock().unwrap().clone()
    }
}

const NOTIFY: &str = r#"call notify_attendees --yes '{"meeting_id": "M-1001"}'"#;

fn booked() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.call("create_meeting", booking(json!({"attendees": ["Mia", "Bob"]})));
    sandbox
}

#[test]
fn a_second_notice_goes_only_with_a_new_message_or_a_mail_server() {
    let sandbox = booked();
    let stored_after = |message: Value| {
        sandbox.call("notify_attendees", json!({"meeting_id": "M-1001", "message": message}));
        sandbox.calendar().1.len()
    };
    let messages = [json!(null), json!(null), json!("A\n\nB"), json!(" A\n\nB "), json!("B")];
    assert_eq!(messages.map(stored_after), [2, 2, 4, 4, 6]);
    sandbox.run(NOTIFY).exits(0).says("Nothing new was sent to mia@example.com, bob@example.com");
    let post = Post::serving(&sandbox, usize::MAX);
    sandbox.run(NOTIFY).exits(0).says("The invitation was emailed");
    sandbox.run(NOTIFY).exits(0).says("Nothing new");
    assert_eq!(post.received(), ["mia", "bob"]);
}

#[test]
fn notices_that_overlap_mail_each_person_once() {
    let sandbox = booked();
    let post = Post::serving(&sandbox, 0);
    let calls = [(); 3].map(|()| sandbox.command(NOTIFY).spawn().unwrap());
    assert!(eventually(|| !post.received().is_empty()));
    // The others get time to start while the first mail is still unanswered.
    std::thread::sleep(std::time::Duration::from_millis(500));
    post.answers.store(usize::MAX, Ordering::SeqCst);
    for call in calls {
        Output::from(call.wait_with_output().unwrap()).exits(0);
    }
    assert_eq!(post.received(), ["mia", "bob"]);
}

#[test]
fn a_kill_during_a_mail_repeats_none_and_loses_no_later_one() {
    for answered in [0, 1] {
        let sandbox = booked();
        let post = Post::serving(&sandbox, answered);
        let mut first = sandbox.command(NOTIFY).spawn().unwrap();
        assert!(eventually(|| post.received().len() > answered));
        first.kill().and(first.wait()).unwrap();
        post.answers.store(usize::MAX, Ordering::SeqCst);
        sandbox.run(NOTIFY).exits(0).says("may or may not have arrived");
        assert_eq!(post.received(), ["mia", "bob"]);
    }
}

#[test]
fn a_booking_that_was_cancelled_is_made_anew_after_a_rewind() {
    for extra in [json!({}), json!({"client_request_id": "1"})] {
        let sandbox = Sandbox::new();
        let book = || call("create_meeting", booking(extra.clone()));
        let cancel = call("cancel_meeting", json!({"meeting_id": "M-1001"}));
        let script =
            vec![find_slots(), book(), cancel, say("First."), find_slots(), book(), say("Second.")];
        let server = Server::scripted(script);
        let mut terminal = sandbox.open(&format!("--yes {}", server.flags()));
        terminal.send("Go").then("First.").send("/retry").then("Second.");
        let result = &server.last().results()[1];
        assert_eq!(result["data"]["meeting_id"], "M-1002", "{result}");
        let meetings = json!(sandbox.calendar().0);
        assert!(column(&meetings, "status").contains(&json!("CONFIRMED")), "{meetings}");
    }
}

#[test]
fn a_booking_that_was_moved_is_not_replayed_at_its_old_time() {
    let sandbox = Sandbox::new();
    let book = || call("create_meeting", booking(json!({})));
    let later = json!({"meeting_id": "M-1001", "start_time": "2030-06-04T16:00"});
    let moved = call("update_meeting", later);
    let server =
        Server::scripted(vec![find_slots(), book(), moved, say("First."), find_slots(), book()]);
    let mut terminal = sandbox.open(&format!("--yes {}", server.flags()));
    terminal.send("Go").then("First.").send("/retry").then("already made a change");
    assert_eq!(sandbox.calendar().0.len(), 1);
}
