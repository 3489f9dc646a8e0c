//! The one wording of an overview, for a terminal, Markdown and a report.

use std::time::{Duration, UNIX_EPOCH};

use super::explain::LEADING_GROUPS;
use super::overview::{Contrast, Explanation, Group, Overview};
use crate::text::{
    self, Block, Inert, Label, MAX_ARGUMENT_CHARS, Page, Table, as_text, counted, label, percent, shortened, time,
};

/// Beyond the leading groups, so many groups with crashes are told in full too, since a crash may cost no time.
const MAX_GROUPS_OF_CRASHES: usize = 4;
const MAX_TABLE_ROWS: usize = 20;
const MAX_IN_COMMON: usize = 6;

/// What is said of one group. Users' text in it is inert, and is not escaped for any markup.
#[derive(Clone, Debug)]
pub struct Account {
    /// Such as `18 incidents`.
    pub count: String,
    /// The group's path. `None` for the incidents that have none.
    pub path: Option<String>,
    /// What follows the path, such as their cost.
    pub rest_of_title: String,
    /// Each line, with the command that it leads up to, if any.
    pub lines: Vec<(String, Option<String>)>,
}

as_text!(Overview);

impl Overview {
    /// How many incidents there are, where and when.
    pub fn headline(&self) -> String {
        let profiles = counted(self.profiles as u64, "profile");
        match (self.count, self.profiles) {
            (0, 0) => return "No incidents: there is no profile here.".into(),
            (0, _) => return format!("No incidents: there is no slow request, hang or crash in {profiles}."),
            _ => {}
        }
        let sum = |figure: fn(&Group) -> u64| self.groups.iter().map(figure).sum();
        let kinds = kinds(sum(|group| group.hangs), sum(|group| group.crashes));
        let first = self.groups.iter().filter_map(|group| group.first_unix_ns).min();
        let last = self.groups.iter().filter_map(|group| group.last_unix_ns).max();
        let when = first.zip(last).map(|(first, last)| format!(", {}", period(first, last))).unwrap_or_default();
        let hosts = counted(self.hosts as u64, "host");
        format!("{}{kinds} in {profiles} of {hosts}{when}.", counted(self.count, "incident"))
    }

    /// The groups that are told in full, in order.
    pub fn accounts(&self) -> Vec<Account> {
        let total_ps = self.groups.iter().map(|group| group.total_ps).sum();
        self.split().0.into_iter().map(|group| group.account(total_ps)).collect()
    }

    /// The table of the other groups, if there are any.
    pub fn other_groups(&self) -> Vec<Block> {
        Page::blocks(|page| self.write_other_groups(page))
    }

    /// The groups that are told in full, and the others.
    fn split(&self) -> (Vec<&Group>, Vec<&Group>) {
        let (mut told, mut others, mut of_crashes) = (Vec::new(), Vec::new(), 0);
        for (place, group) in self.groups.iter().enumerate() {
            if place < LEADING_GROUPS || group.path.is_empty() {
                told.push(group);
            } else if group.crashes > 0 && of_crashes < MAX_GROUPS_OF_CRASHES {
                of_crashes += 1;
                told.push(group);
            } else {
                others.push(group);
            }
        }
        (told, others)
    }

    fn write(&self, page: &mut Page) {
        page.line(text::PLAIN, &self.headline());
        for Account { count, path, rest_of_title, lines } in self.accounts() {
            let place = path.map(|path| format!(" in {path}")).unwrap_or_default();
            page.paragraph(text::HEADING, &format!("{count}{place}{rest_of_title}"));
            for (line, command) in &lines {
                page.line(text::PLAIN, line);
                if let Some(command) = command {
                    page.command(command);
                }
            }
        }
        self.write_other_groups(page);
    }

    fn write_other_groups(&self, page: &mut Page) {
        let others = self.split().1;
        if others.is_empty() {
            return;
        }
        page.paragraph(text::HEADING, &counted(others.len() as u64, "other group"));
        let mut table = Table::new([("incidents", 0), ("in all", 1), ("worst", 2), ("cause", 3)], "path");
        for group in others.iter().take(MAX_TABLE_ROWS) {
            let cause = group.cause.map_or("", |cause| cause.word()).into();
            let cells = [group.count.to_string(), time(group.total_ps), time(group.worst.duration_ps), cause];
            table.row(text::PLAIN, cells, Label::name(&group.path.join(" > ")));
        }
        table.more(others.len().saturating_sub(MAX_TABLE_ROWS));
        table.write(page);
    }
}

impl Group {
    fn account(&self, total_ps: u128) -> Account {
        let mut lines = Vec::new();
        let mut say = |line: String, command: Option<&String>| {
            lines.push((Inert(&line).to_string(), command.map(|command| Inert(command).to_string())));
        };
        if let Some((first, last)) = self.first_unix_ns.zip(self.last_unix_ns)
            && self.count > 1
        {
            say(format!("when: {}", period(first, last)), None);
        }
        if self.unlisted > 0 {
            say(format!("only counted, with no details kept: {}", self.unlisted), None);
        }
        match self.cause {
            Some(cause) if self.count == 1 => say(format!("cause: {}", cause.word()), None),
            Some(cause) => say(
                format!("usual cause: {}, in {} of {} analysed", cause.word(), self.with_cause, self.analysed),
                None,
            ),
            None if self.analysed > 0 => say("cause: the evidence does not decide".into(), None),
            None => {}
        }
        for ((key, value), contrast) in self.in_common.iter().zip(&self.contrasts).take(MAX_IN_COMMON) {
            let [key, value] = [key, value].map(|text| shortened(text, MAX_ARGUMENT_CHARS));
            say(format!("in common: {key} = {value}, {}", contrast.clause()), None);
        }
        if let more @ 1.. = self.in_common.len().saturating_sub(MAX_IN_COMMON) {
            say(format!("({more} more in common)"), None);
        }
        let command = self.explanation.as_ref().map(|explanation| &explanation.command);
        say(self.worst_line(), command);
        if self.crash_command.is_some() && self.crash_command.as_ref() != command {
            say("the last crash:".into(), self.crash_command.as_ref());
        }

        let kinds = kinds(self.hangs, self.crashes);
        let mut rest_of_title = if self.path.is_empty() { format!(" with no known path{kinds}") } else { kinds };
        if self.total_ps > 0 {
            rest_of_title += &format!(": {}", time(self.total_ps));
        }
        if (1..total_ps).contains(&self.total_ps) {
            rest_of_title += &format!(", {} of all incidents' time", percent(self.total_ps as f64 / total_ps as f64));
        }
        let path = if self.path.is_empty() { None } else { Some(label(&self.path.join(" > "))) };
        Account { count: counted(self.count, "incident"), path, rest_of_title, lines }
    }

    fn worst_line(&self) -> String {
        let worst = &self.worst;
        let mut line = match worst.duration_ps {
            0 => "worst:".into(),
            picos if worst.is_lower_bound => format!("worst: at least {}", time(picos)),
            picos => format!("worst: {}", time(picos)),
        };
        if let Some((host, unix_ns)) = worst.host.as_ref().zip(worst.unix_ns) {
            line += &format!(" on {}, {}", label(host), period(unix_ns, unix_ns));
        }
        let entry = |entry: usize| if entry > 0 { format!(", as entry {}", entry + 1) } else { String::new() };
        match &self.explanation {
            Some(Explanation { is_of_worst: true, entry: 0, .. }) => line,
            Some(Explanation { is_of_worst: true, entry: place, .. }) => {
                format!("{line}; this shows it{}", entry(*place))
            }
            Some(Explanation { duration_ps, entry: place, .. }) => {
                format!("{line}; its spans were not kept, so this shows one of {}{}", time(*duration_ps), entry(*place))
            }
            None => format!("{line}; its spans were not found"),
        }
    }
}

impl Contrast {
    fn clause(&self) -> String {
        let Self { members, of_members, others, of_others, .. } = self;
        let outside = if self.is_label { "set-ups (hosts and their labels)" } else { "ordinary requests" };
        format!("in {members} of {of_members}, against {others} of {of_others} {outside}")
    }
}

/// Such as ` (1 hang, 2 crashes)`.
fn kinds(hangs: u64, crashes: u64) -> String {
    let all = [(hangs, "hang"), (crashes, "crash")];
    let present: Vec<_> = all.iter().filter(|kind| kind.0 > 0).map(|&(count, noun)| counted(count, noun)).collect();
    if present.is_empty() { String::new() } else { format!(" ({})", present.join(", ")) }
}

/// Such as `from 2026-03-01 12:00:05 to 12:40:00 UTC`.
fn period(first_unix_ns: u64, last_unix_ns: u64) -> String {
    let [first, last] = [first_unix_ns, last_unix_ns].map(|nanos| {
        let moment = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_nanos(nanos));
        moment.to_string().replace('T', " ").replace('Z', "")
    });
    if first == last {
        return format!("at {first} UTC");
    }
    let day = &first[..=first.find(' ').unwrap_or(0)];
    format!("from {first} to {} UTC", last.strip_prefix(day).unwrap_or(&last))
}
