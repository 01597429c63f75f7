use robotsd::base::time::{DAY, HOUR, Moment};
use robotsd::formats::robots::{Agent, AgentError, MAX_FILE_BYTES, Robots};
use robotsd::formats::url::Target;

fn allows_as(agent: &str, file: impl AsRef<[u8]>, path: &str) -> bool {
    let url = format!("https://shop.example{path}");
    let agent = Agent::parse(agent).unwrap();
    Robots::parse(file.as_ref()).for_agent(&agent).check(&Target::parse(&url).unwrap()).allowed()
}

fn allows(file: impl AsRef<[u8]>, path: &str) -> bool {
    allows_as("OwlBot", file, path)
}

fn forbids(pattern: &str, path: &str) -> bool {
    !allows(format!("User-agent: *\nDisallow: {pattern}\n"), path)
}

fn delay_at(file: &str, agent: &str, now: Moment) -> Option<i64> {
    Robots::parse(file.as_bytes()).for_name(agent).delay(now)
}

fn delay(record: &str) -> Option<i64> {
    delay_at(&format!("User-agent: *\n{record}\n"), "*", Moment(0))
}

#[test]
fn the_longest_match_wins_and_allow_wins_a_tie() {
    let file = "User-agent: *\nAllow: /docs/\nDisallow: /docs/*\nDisallow: /faq\nAllow: /faq\nDisallow: /\n";
    assert_eq!(["/docs/a", "/faq", "/x", "/robots.txt"].map(|path| allows(file, path)), [false, true, false, true]);
}

#[test]
fn the_deciding_line_counts_every_kind_of_line_end() {
    let robots = Robots::parse(b"# hi\r\nUser-agent: *\rDisallow: /a\n\r\nDisallow: /a%62\nDisallow: /ab");
    let rule = robots.for_name("*").check(&Target::parse("http://a.example/abc").unwrap()).rule().unwrap();
    assert_eq!((rule.line, &*rule.pattern), (5, "/ab"));
}

#[test]
fn groups_of_one_name_merge_and_replace_those_of_everyone() {
    let file = "Disallow: /early\nUser-agent: owlbot\nDisallow: /a\nUser-agent: *\nDisallow: /b\n\
                User-agent: OWLBOT\n\nSitemap: /s\nCrawl-delay: 1\nUser-agent: other\nDisallow: /c";
    assert_eq!(["/early", "/a", "/b", "/c"].map(|path| allows(file, path)), [true, false, true, false]);
}

#[test]
fn files_as_people_save_them_read_like_clean_ones() {
    let utf16 = |to_bytes: fn(u16) -> [u8; 2]| {
        "\u{feff}User-agent: *\r\nDisallow: /cart\r\n".encode_utf16().flat_map(to_bytes).collect::<Vec<u8>>()
    };
    let files: [&[u8]; 10] = [
        b"\xEF\xBB\xBFUser-agent: *\nDisallow: /cart",
        &utf16(u16::to_le_bytes),
        &utf16(u16::to_be_bytes),
        b"<p style='color:#000'>User-agent: *<BR />\n\x00\x1a Disallow:\xC2\xA0/cart\xA0</p></div> ",
        b"USER AGENT : *\nDissalow : /cart # why",
        b"user-agent *\ndisallow\t/cart",
        b"User-agents: *\nDisallowed: /cart\x00",
        b"User-agent: * # all\nDisallow: cart",
        b"User-agent: * and friends\nDisallow: HTTPS://Shop.Example:443/cart",
        b"User-agent: other, *, more\nDisallow: /cart",
    ];
    for file in files {
        assert_eq!([allows(file, "/cart"), allows(file, "/")], [false, true], "{}", file.escape_ascii());
    }
}

#[test]
fn a_colon_in_a_value_is_not_the_missing_one() {
    assert!(!allows("User-agent: *\nDisallow /wiki/Special:Search", "/wiki/Special:Search"));
    assert!(allows("User-agent: *\nDisallow everything please", "/everything"));
}

#[test]
fn a_guess_never_adds_a_permission() {
    assert!(!allows("User-agent: *\nDisallow: /\nAllow: a\nAllow: https://shop.example/a", "/a"));
    assert!(!allows("User-agent: *\nDisallow: /\nAllow: /déjà", "/déjé"));
    assert!(!forbids("https://other.example/a", "/a") && !forbids("https://shop.example", "/a"));
}

#[test]
fn names_match_whole_or_by_their_first_word() {
    let names = |name: &str, agent| !allows_as(agent, format!("User-agent: {name}\nDisallow: /"), "/");
    assert!(names("Owl2.0 web spider", "owl2.0") && names("Owl web spider", "OWL WEB SPIDER"));
    assert!(names("OwlBot/3 (x, Lark)", "OwlBot") && names("OwlBot*", "OwlBot"));
    assert!(!names("OwlBot/3 (x, Lark)", "Lark") && !names("Owl9bot", "Owl") && !names("Owl", "OwlBot"));
    assert!(!names("", "OwlBot") && !names("*bot", "OwlBot") && !names("Owl web spider", "Owl web"));
}

#[test]
fn an_agent_is_a_token_or_a_header_but_not_a_browser() {
    let name = |text| Agent::parse(text).map(|agent| agent.name().to_owned());
    for text in [" OwlBot ", "OwlBot/2 (+https://a.example)", "Mozilla/5.0 (KHTML, like Gecko; compatible; OwlBot/2)"] {
        assert_eq!(name(text).as_deref(), Ok("owlbot"));
    }
    for text in ["Mozilla/5.0 (compatible; OwlBot +http://a.example)", "OwlBot v2.1", "OwlBot; owl@a.example"] {
        assert_eq!(name(text).as_deref(), Ok("owlbot"));
    }
    assert_eq!(name("Mozilla/5.0 (X11) Firefox/140.0"), Err(AgentError::Browser));
    assert_eq!(name("Mozilla/4.0 (compatible; MSIE 8.0; Windows NT 6.1)"), Err(AgentError::Browser));
    assert_eq!([name(" "), name("a\0b")], [Err(AgentError::Empty), Err(AgentError::Unreadable)]);
}

#[test]
fn an_agent_is_one_name_however_it_is_pasted() {
    let name = |text| Agent::parse(text).map(|agent| agent.name().to_owned());
    for pasted in [
        "User-agent: GPTBot",
        " USER-AGENT:GPTBot # for training",
        "\"GPTBot\"",
        "\u{feff}“GPTBot”",
        "'User-Agent: GPTBot/1.2'",
        "\"User-Agent\": \"GPTBot\",",
        "GPTBot*",
        "GPTBot/1.2, +https://bot.example",
        "User-Agent: Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko); compatible; GPTBot/1.2",
    ] {
        assert_eq!(name(pasted).as_deref(), Ok("gptbot"), "{pasted}");
    }
    for list in ["BotA, BotB", "BotA/1 (a, b),BotB/2", "User-agent: BotA,,BotB", "\"BotA\", \"BotB\""] {
        assert_eq!(name(list), Err(AgentError::Several), "{list}");
    }
    assert_eq!(name("User-agent:"), Err(AgentError::Empty));
    assert_eq!(name("User-agent: *").as_deref(), Ok("*"));
    assert_eq!(Agent::from_header("BotA/1,gzip(gfe)").unwrap().name(), "bota");
}

#[test]
fn fallbacks_are_tried_in_order_before_everyone() {
    let robots = Robots::parse(b"User-agent: *\nUser-agent: c\nUser-agent: b\nDisallow:");
    let agent = Agent::parse("a").unwrap();
    assert_eq!(robots.for_agent(&agent).name(), "*");
    assert_eq!(robots.for_agent(&agent.with_fallbacks(["x", "B", "c"]).unwrap()).name(), "b");
}

#[test]
fn escapes_compare_in_one_form() {
    for (pattern, path) in [
        ("/caf%c3%a9", "/café"),
        ("/%7Ea", "/~%61"),
        ("/a b|", "/a%20b%7c"),
        ("/a%2A", "/a*"),
        ("/a$b", "/a$b"),
        ("/?q='", "/?q=%27"),
        ("/?u=a://", "/?u=a%3a%2F/"),
        ("/?u=%2F", "/?u=/"),
        ("/*?$", "/a?"),
    ] {
        assert!(forbids(pattern, path), "{pattern} should match {path}");
    }
    for (pattern, path) in [("/a/b", "/a%2Fb"), ("/a%2A", "/ab"), ("/a$", "/a$"), ("/*%2F", "/?/"), ("/A", "/a")] {
        assert!(!forbids(pattern, path), "{pattern} should not match {path}");
    }
}

#[test]
fn delays_round_up_and_saturate() {
    let read = |value: &str| delay(&format!("Crawl-delay: {value}"));
    let values = ["2", "1.1", "0,5", "1e1", "3 s", "0.0001", "0", "1e999"];
    assert_eq!(values.map(read), [2000, 1100, 500, 10_000, 3000, 1, 0, 365 * DAY].map(Some));
    assert_eq!(["-1", "inf", "+inf", "NaN", "soon", ""].map(read), [None; 6]);
    let rate = |value: &str| delay(&format!("Request-rate: {value}"));
    assert_eq!(["3/10", "30 / 5m", "1/1H", "0/5", "5"].map(rate), [Some(3334), Some(10_000), Some(HOUR), None, None]);
}

#[test]
fn a_delay_belongs_to_the_agents_just_above_it() {
    let file = "Crawl-delay: 7\nUser-agent: a\nCrawl-delay: 2\nRequest-rate: 1/3\nUser-agent: b\nUser-agent: c\n\
                Disallow: /x\nCrawl-delay: 5\nUser-agent: d\nDisallow:";
    let delays = ["a", "b", "c", "d", "e"].map(|agent| delay_at(file, agent, Moment(0)));
    assert_eq!(delays, [Some(3000), Some(5000), Some(5000), None, Some(7000)]);
}

#[test]
fn rates_and_visits_keep_their_windows_even_over_midnight() {
    let file = "User-agent: *\nRequest-rate: 1/10 2200-0159\nRequest-rate: 1/2\nVisit-time: 02:00-05.30";
    assert_eq!([23, 1, 2].map(|hour| delay_at(file, "*", Moment(hour * HOUR))), [10_000, 10_000, 2000].map(Some));
    let robots = Robots::parse(file.as_bytes());
    assert_eq!([1, 2, 6].map(|hour| robots.for_name("*").visit_opens_in(Moment(hour * HOUR))), [HOUR, 0, 20 * HOUR]);
}

#[test]
fn a_line_cut_by_the_size_limit_is_dropped() {
    let start = "User-agent: *\nDisallow: /\n";
    let file = format!("{start}{}\nAllow: /about\n", "#".repeat(MAX_FILE_BYTES - start.len() - "\nAllow: /a".len()));
    assert!(Robots::parse(file.as_bytes()).truncated());
    assert!(!allows(file, "/admin"));
}

#[test]
fn sitemaps_are_resolved_and_only_http() {
    let robots = Robots::parse(b"Sitemap: /a.xml\nSitemap: javascript:x\nSite-map https://b.example/b\nSitemap: a.xml");
    assert_eq!(robots.sitemaps("https://a.example"), ["https://a.example/a.xml", "https://b.example/b"]);
}
