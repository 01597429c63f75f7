//! `robotsd generate`: a robots.txt from options or from a spec.

use anyhow::{Context, anyhow, ensure};
use clap::{Args, ValueHint};

use super::input::Input;
use super::{Status, terminal, values};
use crate::formats::robots::timing::MAX_DELAY;
use crate::formats::usage::Purpose;
use crate::owner::directory::Category;
use crate::owner::generate::{GroupSpec, Preference, Preferences, Spec, SpecError, generate};
use crate::server::settings::duration;

const MAX_SPEC_BYTES: usize = 16 << 20;

#[derive(Args)]
#[command(after_help = "Example: robotsd generate --disallow /cart --block ai_training --slow bingbot=2s > robots.txt")]
pub struct Generate {
    /// A JSON spec, as for POST /v1/generate. Without one or any option, or as -, standard input
    #[arg(conflicts_with = "SpecArgs", value_hint = ValueHint::FilePath)]
    spec: Option<Input>,

    #[command(flatten)]
    options: Option<SpecArgs>,
}

#[derive(Args)]
struct SpecArgs {
    /// Close paths to all crawlers
    #[arg(long, value_name = "PATTERN")]
    disallow: Vec<String>,

    /// Open paths within closed ones
    #[arg(long, value_name = "PATTERN")]
    allow: Vec<String>,

    /// The time that all crawlers must leave between requests
    #[arg(long, value_parser = delay, value_name = "DURATION")]
    delay: Option<u64>,

    /// Give one crawler a delay of its own. It keeps the rules
    #[arg(long, value_parser = slow, value_name = "NAME=DURATION")]
    slow: Vec<GroupSpec>,

    /// Shut out crawlers by name
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    ban: Vec<String>,

    /// Shut out the known crawlers of categories, such as ai_training, ai_search, ai_assistant or seo
    #[arg(long, value_delimiter = ',', value_parser = values::variant::<Category>, value_name = "CATEGORIES")]
    block: Vec<Category>,

    /// State that these uses of the content are refused
    #[arg(long, value_delimiter = ',', value_name = "USES")]
    refuse: Vec<Purpose>,

    /// State that these uses are welcome
    #[arg(long, value_delimiter = ',', value_name = "USES")]
    welcome: Vec<Purpose>,

    /// Name a sitemap
    #[arg(long, value_name = "URL", value_hint = ValueHint::Url)]
    sitemap: Vec<String>,
}

fn delay(text: &str) -> Result<u64, String> {
    duration::<0, MAX_DELAY>(text).map(i64::unsigned_abs)
}

fn slow(text: &str) -> Result<GroupSpec, String> {
    let (agent, length) = text.split_once('=').ok_or("write a name and a delay, like bingbot=2s")?;
    Ok(GroupSpec { agents: vec![agent.into()], crawl_delay_ms: Some(delay(length)?), ..GroupSpec::default() })
}

impl Generate {
    pub fn run(self) -> anyhow::Result<Status> {
        let robots_txt = match (self.options, self.spec) {
            (Some(options), _) => generate(&options.spec()?).map_err(about_option)?,
            (None, Some(input)) => generate(&read(&input)?)?,
            (None, None) => generate(&read(&Input::piped("options or a spec")?)?)?,
        };
        terminal::print_robots_txt(&robots_txt).map(|()| Status::Yes)
    }
}

/// Names the option that a field of the spec came from.
fn about_option(error: SpecError) -> SpecError {
    let options =
        [(".disallow", "--disallow"), (".allow", "--allow"), (".agents", "--slow or --ban"), ("sitemaps", "--sitemap")];
    let option = options.into_iter().find(|(field, _)| error.field.contains(field));
    SpecError { field: option.map_or(error.field, |(_, option)| option.into()), ..error }
}

fn read(input: &Input) -> anyhow::Result<Spec> {
    let bytes = input.read_past(MAX_SPEC_BYTES)?;
    ensure!(bytes.len() <= MAX_SPEC_BYTES, "{input} is over the limit of 16 MiB");
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_damaged, "{input} is not UTF-8; save it as UTF-8");
    let mut json = serde_json::Deserializer::from_str(&text);
    let spec = serde_path_to_error::deserialize(&mut json).map_err(|error| anyhow!("{error}"));
    spec.and_then(|spec| Ok(json.end().map(|()| spec)?)).with_context(|| format!("{input} is not a JSON spec"))
}

impl SpecArgs {
    fn spec(self) -> anyhow::Result<Spec> {
        let Self { disallow, allow, delay, slow, ban, block, refuse, welcome, sitemap } = self;
        ensure!(!refuse.iter().any(|purpose| welcome.contains(purpose)), "--refuse and --welcome name the same use");
        let [train_ai, ai_use, search] = Purpose::ALL.map(|purpose| {
            let refusal = refuse.contains(&purpose).then_some(Preference::Deny);
            refusal.or(welcome.contains(&purpose).then_some(Preference::Allow))
        });
        let all = GroupSpec { agents: vec!["*".into()], allow, disallow, crawl_delay_ms: delay };
        let banned =
            (!ban.is_empty()).then(|| GroupSpec { agents: ban, disallow: vec!["/".into()], ..GroupSpec::default() });
        let groups = [all].into_iter().chain(slow).chain(banned).collect();
        Ok(Spec { groups, block, usage: Preferences { train_ai, ai_use, search }, sitemaps: sitemap })
    }
}
