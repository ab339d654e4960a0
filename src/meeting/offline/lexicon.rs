//! Every word that the rules know, in English and Chinese.

use jiff::civil::{Date, Time, Weekday};

macro_rules! lexicon {
    ($($word:ident: $phrases:literal,)*) => {
        #[derive(Clone, Debug, PartialEq)]
        pub enum Word {
            $($word,)*
            /// The first day and the last.
            Days(Date, Date),
            Weekday(Weekday),
            /// Each time that it could be.
            Clock(Vec<Time>),
            /// A number, which is a time only where its neighbours say so.
            Number(Vec<Time>),
            Minutes(i64),
            Seats(u32),
            Ordinal(usize),
            Room(String),
            Person(String),
            Id(String),
            Title(String),
            Unknown,
        }

        /// The longest phrase wins. A phrase that is listed under several words yields all of them.
        pub const PHRASES: &[(Word, &str)] = &[$((Word::$word, $phrases),)*];
    };
}

lexicon! {
    Polite: "please|pls|plz|can you|could you|would you|will you|can we|could we|could i have|can i have|can i get|\
        could i get|help me|don't forget to|请|麻烦|麻烦你|帮我|帮忙|帮我们|替我|给我|能帮我|能不能|可以帮我|可不可以|别忘了|能否",
    Filler: "hi|hey|hello|good morning|thanks|thank you|thx|great|cool|oh|hm|actually|just|so|around|\
        i want to|i need to|i'd like to|i would like to|we need to|we want to|i want you to|i need you to|go ahead and|let's|lets|make sure|quick|still|\
        what about|how about|look like|of|你好|谢谢|一下|下|吧|啊|呀|哦|嗯|还|都|就|也|想|我想|我要|要|\
        记得|左右|那|里|里面|掉|那么|比较",
    Object: "把|将",
    Yes: "yes|yeah|yep|y|sure|ok|okay|go ahead|please do|do it|好|好的|好啊|可以|行|是的|要的|对",
    No: "no|nope|never mind|nevermind|forget it|stop|算了|不用了|不了|不要了",
    Book: "book|reserve|schedule|arrange|organize|organise|set up|setup|create|grab|hold|put|put in|pencil in|add a|\
        add an|make a booking|make a reservation|订|预订|预定|预约|约|定|安排|创建|新建|建|订上",
    Meet: "meet|talk|catch up|get together|to discuss|开|开会|见面|见|碰|碰个头|碰头|聊|聊聊|讨论|过一下|沟通|同步",
    Want: "need|want|i'd like|would like|get|take|i'll take|use|需要|用|选|就要",
    Cancel: "cancel|call off|call it off|scrap|unbook|取消|不开了|退订|撤销|取消了吧",
    Remove: "remove|delete|drop|删|删除|去掉|移除|移出",
    Move: "move|reschedule|shift|change|switch|push|postpone|delay|make it|make that|bring it forward|bring forward|\
        rename it to|change the time|change the date|时间改|改|换|挪|移|调|调整|改期|推迟|推后|延后|提前|往后推|往后挪|往前挪|改名为",
    Add: "add|include|加|加上|加入|加进|添加|拉上|拉进|叫上|带上",
    Invite: "invite|邀请",
    Notify: "notify|tell|inform|email|e-mail|the invite|the invites|an invite|invites|the invitation|invitations|\
        an invitation|she is notified|he is notified|they are notified|通知|告诉|告知|知会|说一声|发邮件|发个邮件|发邀请|\
        发通知|发个通知|邀请发",
    Let: "let|send|drop him|drop her|drop them",
    Know: "know|a message|a note|a line|an email|a heads-up",
    Ask: "how|is|are|am|do|does|can|what|what's|whats|which|when|when's|what time|is there|are there|tell me|let me know|\
        where|where's|who|who's|details|哪|哪些|哪个|哪间|哪天|什么|啥|几点|什么时候|是|是否|是不是|请问|有没有|告诉我|谁|哪里|\
        哪儿|详情|怎么样|什么安排|啥安排|哪些安排|忙不忙|空不空",
    Who: "who|who's|where|where's|details|coming to|attending|invited to|谁|哪里|哪儿|详情|参加",
    // These are said only of an event, so a word beside them can be its title.
    Event: "when|when's|what time|coming to|attending|invited to|move|reschedule|postpone|几点|什么时候|参加|改期|推迟",
    Help: "help|what can you do|what else can you do|what do you do|what can you help|how can you help|what can i ask|\
        what can i say|what can i do|who are you|what are you|how does this work|帮助|你能做什么|你能干什么|你会什么|\
        你会做什么|你可以做什么|你是谁|怎么用",
    Undo: "undo|revert|take that back|take it back|change it back|put it back|撤销|撤回|改回去",
    Look: "give me|find|show|list|check|see|look for|look up|find out|查|查查|查看|查询|看|看看|找|找找|列出",
    Have: "have|has|got|have got|any|anything|is there|are there|有|有没有",
    Free: "free|available|availability|open|empty|vacant|bookable|空|有空|空闲|有空闲|空着|空不空|可用|可以用|能用|能订|\
        可以订|可以预订|可预订|有时间|方便|都有空|都空",
    Busy: "busy|booked|taken|tied up|忙|忙不忙|被占用|有人|有人用",
    Own: "'s|'s schedule|的|的安排",
    My: "my|our|my schedule|my day|我的|我们的",
    Calendar: "calendar|agenda|diary|meetings|bookings|my schedule|my day|'s schedule|日程|日历|行程|日程安排|的安排|\
        什么安排|啥安排|哪些安排|有安排",
    Rooms: "room|rooms|meeting room|meeting rooms|conference room|conference rooms|space|会议室|房间|地方",
    Slot: "slot|slots|a time|some time|times|free time|a good time|时段|时间段|个时间|空档",
    All: "all|both|everyone is|都有空|都空",
    It: "it|that|this|that one|the one|the meeting|that meeting|this meeting|the booking|make it|make that|call it off|\
        bring it forward|这个|那个|它|刚才|刚刚|这场|那场|这间",
    Meeting: "meeting|something|booking|reservation|appointment|the meeting|that meeting|this meeting|the booking|会|会议|的预订",
    Kind: "review|sync|retro|standup|stand-up|interview|planning|workshop|demo|kickoff|kick-off|brainstorm|call|chat|\
        catch-up|catchup|1:1|1-1|one-on-one|check-in|debrief|评审|复盘|面试|培训|周会",
    Topic: "design|budget|hiring|roadmap|launch|product|project|team|sales|marketing|finance|legal|security|strategy|\
        sprint|release|code|architecture|performance|customer|client|vendor|partner|candidate|board|staff|engineering|\
        onboarding|training|pricing|contract|offer|incident|bug|triage|migration|research|support|data|risk|status|\
        progress|plan|plans|proposal|report|update|goals|results|feedback|requirements|spec|testing|backlog|campaign|\
        forecast|audit|handover|postmortem|retrospective|presentation|discussion|session|预算|方案|项目|进度|需求|设计|产品|\
        技术|架构|代码|测试|上线|发布|招聘|候选人|客户|用户|合同|销售|市场|运营|财务|计划|规划|目标|总结|汇报|周报|问题|\
        绩效|团队|部门|数据|安全|对接|启动|工作",
    Him: "him|her|he|she|drop him|drop her|she is notified|he is notified|他|她",
    Them: "them|they|everyone|everybody|attendees|participants|drop them|they are notified|他们|她们|大家|所有人|参会人|\
        参会人员|参会者",
    Me: "me|i|we|us|我|我们|咱们",
    Alone: "just me|only me|myself|我自己|就我",
    To: "to|into|make it|make that|rename it to|到|至|成|为|改名为",
    About: "about|to discuss|titled|called|call it|title|topic|topic is|it's about|rename it to|聊|聊聊|讨论|关于|主题|\
        主题是|过一下|改名为",
    Today: "today|tonight|this morning|this afternoon|this evening|今天|今日|今早|今晚",
    Tomorrow: "tomorrow|tmrw|tmr|tmw|tommorow|tomorow|明天|明日|明早|明晚|明儿",
    SameDay: "that day|the same day|那天|当天|同一天",
    UnclearDay: "weekend|this weekend|周末",
    Now: "now|right now|现在|马上",
    Morning: "morning|this morning|before lunch|before noon|上午|早上|早晨|今早|明早",
    Midday: "lunchtime|中午",
    Afternoon: "afternoon|this afternoon|下午",
    Evening: "evening|tonight|this evening|晚上|傍晚|今晚|明晚",
    Later: "later|back|push|postpone|delay|推迟|推后|延后|往后推|往后挪",
    Earlier: "earlier|bring it forward|bring forward|提前|往前挪",
    After: "after",
    Onward: "from now|onwards|后|以后|之后",
    Before: "before",
    Prior: "前|以前|之前",
    Until: "until|till|til|through",
    Between: "between",
    From: "from|starting|starting at|从",
    Instead: "instead|same time|same room|同一时间|时间不变",
    With: "with|w/|和|跟|与|同",
    For: "for|given|给",
    At: "at|@|on|在|于|开始",
    In: "in",
    By: "by",
    Article: "a|an|a new|the|个|一个|一场|场|一间|间|add a|add an",
    And: "and|&|then|also|too|as well|并|并且|然后|顺便|同时|再",
    Dash: "-|–|—|~",
    Break: ",|.|;|:|!|。|、",
    Query: "?|吗|呢|么",
    // No rule accepts the words below. They are listed to keep them out of titles, and so that a
    // refusal can give its reason.
    Not: "not|don't|dont|never|without|except|but|instead of|rather than|other than|nobody|cannot|can't|won't|\
        不|别|没|勿|无需|除了|以外|之外",
    If: "if|unless|otherwise|or|maybe|provided|once|in case|assuming|tentative|tentatively|如果|要是|的话|假如|若|否则|或|还是|\
        可能|暂定|有空就|空就|空着就|方便就",
    Series: "every|each|daily|weekly|biweekly|bi-weekly|fortnightly|monthly|recurring|repeating|repeat|regular|series|\
        standing|everyday|twice|weekdays|mondays|tuesdays|wednesdays|thursdays|fridays|每|每周|每天|每月|定期|重复|循环|连续|隔周|双周|固定|长期|例会",
    Zone: "time|timezone|utc|gmt|est|edt|et|pst|pdt|pt|cst|cdt|ct|mst|mdt|cet|cest|bst|ist|jst|sgt|hkt|aest|eastern|\
        pacific|central|时间|时区",
    Done: "了",
    Other: "asap|i'm|future|months|did|was|were|had|already|will|should|next|last|other|another|whole|rest|half|quarter|hour|hours|minutes|day|\
        days|week|weeks|month|year|night|midnight|people|remind|reminder|过|已经|天|周|星期|月|年|点|半|小时|分钟|人|凌晨|夜|\
        下个|下次|下一|上次|其他|提醒|线上",
}

/// Names for groups of words, in patterns. Each may use those after it.
pub const CLASSES: &[(&str, &str)] = &[
    (
        "NOTICE",
        "(With|For) TOLD Notify|(Let? Article? Notify|Let Know) (To|For)? TOLD?|Invite (Him|Them)|\
        Let TOLD (Know|Notify)",
    ),
    ("TOLD", "Article? (Person (LINK* Person)*|Him|Them|All Article? Them)"),
    ("WHICH", "DETAIL|It|My|Id|NOUN Own?|About|With PEOPLE Own?|PEOPLE Own|For Me"),
    (
        "LOOKING",
        "DETAIL|PEOPLE Own?|ASKING|With|My|It|Him|Them|Have|Busy|All|Slot|Meet|Want|Kind|Own",
    ),
    (
        "BOOKING",
        "DETAIL|It|Book|Meet|Want|Slot|Free|Look|Add|Invite|About|Alone|With? (Him|Them)|With PEOPLE Own?",
    ),
    ("DETAIL", "(VALUE|SPAN|Rooms|Meeting) Own?|At|In|For|And|Break|Dash|Article|Yes"),
    ("VALUE", "DAY|PART|HOUR|UnclearDay|Now|Minutes|Seats|Room|Title|Ordinal"),
    ("SPAN", "After|Onward|Before|Prior|Until|Between|From|To"),
    ("ASKING", "Ask|Query|Look|Free|Calendar"),
    ("PEOPLE", "(Person|Me) (LINK* (Person|Me))*"),
    ("LINK", "And|Break|With"),
    ("DAY", "Today|Tomorrow|SameDay|Days|Weekday"),
    ("PART", "Morning|Midday|Afternoon|Evening"),
    ("HOUR", "Clock|Number"),
    ("NOUN", "Unknown|Topic|Kind"),
    ("STRANGE", "Unknown|Topic|Not|If|Series|Zone|Done|Other|Help|Undo"),
];
