//! Templates and values from a seed.

use fastrand::Rng;
use moorline_helm::Major;
use serde_json::{Value, json};

use crate::{
    functions::chart,
    judge::{assert_templates_agree, literal, seeds, shown},
};

const CASES: usize = 300;

pub(crate) struct Maker(pub(crate) Rng);

impl Maker {
    /// One of the choices, which `|` parts unless they start with another sign.
    pub(crate) fn one(&mut self, choices: &'static str) -> &'static str {
        let (mark, choices) = choices.strip_prefix('§').map_or(('|', choices), |rest| ('§', rest));
        self.0.choice(Vec::from_iter(choices.split(mark))).unwrap()
    }

    pub(crate) fn text(&mut self, pieces: &'static str, most: usize) -> String {
        (0..self.0.usize(..=most)).map(|_| self.one(pieces)).collect()
    }

    fn string(&mut self) -> String {
        match self.0.u8(..6) {
            0 => self.text("word |longer-words-of-text |a  |é |: |'|x", 40),
            1 => self.text("line|\n|\n| |  deep|#|\t", 8),
            2 => self.text("1|0|9|.|:|-|_|e|x|+|2024-01-31|T|10:00:00|Z| ", 5),
            3 => self.one("§yes§No§null§~§true§<<§=§---§...§-§?§- a§? a§a:§a #b§.inf§0o7§1e3§|§>§§ ").into(),
            _ => self.text(
                "§a§B§ §\n§\"§'§\\§:§#§-§[§{§,§*§&§!§%§@§`§|§é§😀§\u{a0}§\u{2028}§\u{feff}§\r§\t§\u{1}§<",
                5,
            ),
        }
    }

    fn value(&mut self, depth: u8) -> Value {
        let key = |maker: &mut Self| {
            if maker.0.u8(..8) == 0 {
                maker.string()
            } else {
                maker.text("a|B|_|-|.", 2) + maker.one("|1|2|10|01")
            }
        };
        match self.0.u8(if depth == 0 { 0..6 } else { 0..11 }) {
            0 => json!([null, true, 0, -7, 1e6, 1.5, 1e21, 1e-7, 123_456_789_012_u64])[self.0.usize(..9)]
                .clone(),
            1..6 => self.string().into(),
            6..8 => (0..self.0.usize(..4)).map(|_| self.value(depth - 1)).collect(),
            _ => Value::Object((0..self.0.usize(..5)).map(|_| (key(self), self.value(depth - 1))).collect()),
        }
    }

    fn atom(&mut self) -> String {
        let atoms = ". |$ |$a|$b|$a.a|.a|.b.c|1|0|-2|2.5|true|false|nil|\"\"|\"a\"|\"b c\"|$.Values.n|$.Values.text|$.Values.list|\
            $.Values.map|$.Values.map.b|$.Values.none|$.Values.big|list|dict";
        // The whole context cannot be printed alike, since it holds addresses.
        self.one(atoms).replace("$ ", "$b")
    }

    fn expression(&mut self, depth: u8) -> String {
        let argument = |maker: &mut Self| {
            if depth > 0 && maker.0.bool() {
                format!("({})", maker.expression(depth - 1))
            } else {
                maker.atom()
            }
        };
        let (name, count) = match self.0.u8(..7) {
            0 => return argument(self),
            1 | 2 => (self.one("not|empty|toString|toJson|toYaml|typeOf|kindOf|int|float64|quote|squote|toStrings|sortAlpha|len|add1"), 1),
            3 => (self.one("default|add|mulf|max|deepEqual|eq|has|append|index|printf \"%v-%s\"|join \",\" (list) | list"), 2),
            _ => (self.one("and|or|list|dict|print|cat|coalesce"), self.0.usize(1..4)),
        };
        let arguments: Vec<_> = (0..count).map(|_| argument(self)).collect();
        match arguments.split_last().filter(|_| self.0.u8(..3) == 0) {
            Some((last, others)) => format!("{last} | {name} {}", others.join(" ")),
            None => format!("{name} {}", arguments.join(" ")),
        }
    }

    fn action(&mut self, inside: &str) -> String {
        format!("{}{inside}{}", self.one("{{|{{ |{{- |{{-\n"), self.one("}}| }}| -}}|\n-}}"))
    }

    fn template(&mut self, depth: u8) -> String {
        let node = |maker: &mut Self| {
            let expression = maker.expression(2);
            match maker.0.u8(if depth == 0 { 0..4 } else { 0..7 }) {
                0 => maker.text("a| |\n|\t", 4),
                1 | 2 => maker.action(&expression),
                3 => {
                    let target = maker.one("$a :=|$a =|$b =|$_ := set $.Values.map \"k\"");
                    maker.action(&format!("{target} ({expression} | toString)"))
                }
                _ => {
                    let opener = maker.one(
                        "if|if $a :=|with|with $b :=|range $a := list 1|range $a, $b := dict \"z\" 1 \"k\"",
                    );
                    let middle = maker.one("{{ else }}|{{ else }}|{{ if $a }}{{ else }}b{{ end }}|");
                    let start = maker.action(&format!("{opener} ({expression})"));
                    [
                        start,
                        maker.template(depth - 1),
                        middle.into(),
                        maker.template(depth - 1),
                        maker.action("end"),
                    ]
                    .concat()
                }
            }
        };
        (0..self.0.usize(1..3)).map(|_| node(self)).collect()
    }
}

/// Nearly all that `make` gives has to be implemented.
fn agree(make: fn(&mut Maker) -> String) {
    for seed in seeds() {
        let mut maker = Maker(Rng::with_seed(seed));
        let templates: Vec<_> = (0..CASES).map(|_| make(&mut maker)).collect();
        let refused = assert_templates_agree(
            &chart(),
            &templates,
            if seed % 2 == 0 { Major::Four } else { Major::Three },
        );
        assert!(refused.len() * 10 < CASES, "{refused:#?}");
    }
}

fn from_json(value: &Value) -> String {
    format!("(mustFromJson {})", literal(&value.to_string()))
}

#[test]
fn templates() {
    agree(|maker| {
        format!(
            "{{{{ $a := dict \"a\" 1 }}}}{{{{ $b := 0 }}}}{{{{ with .Values.map }}}}{}{{{{ end }}}}",
            maker.template(2)
        )
    });
}

#[test]
fn yaml_json_and_toml() {
    agree(|maker| {
        let value = from_json(&json!({"top": maker.value(3)}));
        format!("{{{{ $v := {value} }}}}{{{{ {} }}}}", maker.one("§toYaml $v§toYaml $v§toYaml $v.top§toYamlPretty $v§toToml $v§toPrettyJson $v§toYaml $v | fromYaml | toJson§quote $v"))
    });
}

#[test]
fn merges() {
    fn map(maker: &mut Maker, depth: u8) -> Value {
        let leaf = |maker: &mut Maker| {
            json!([null, false, true, 0, 1, "", "s", [], [1], {}])[maker.0.usize(..10)].clone()
        };
        let entry = |key: &str| {
            (
                key.to_owned(),
                if depth > 0 && maker.0.u8(..3) == 0 { map(maker, depth - 1) } else { leaf(maker) },
            )
        };
        Value::Object(["a", "b", "c"].into_iter().skip(depth as usize % 2).map(entry).collect())
    }
    agree(|maker| {
        let [a, b, c] = [(); 3].map(|()| from_json(&map(maker, 2)));
        format!("{{{{ $b := {b} }}}}{{{{ {} {a} $b {c} }}}} {{{{ $b }}}}", maker.one("merge|mergeOverwrite"))
    });
}

#[test]
fn formats() {
    agree(|maker| {
        let directive = |maker: &mut Maker| {
            [
                "%",
                &maker.text("+|-|0| |||||#", 2),
                maker.one("||||5|12|*|[2]|[9]"),
                maker.one("|||||.0|.2|.|.*"),
                maker.one("s|s|d|d|v|v|q|f|g|e|x|X|t|c|o|b|T|%|z|"),
            ]
            .concat()
        };
        let format = format!("{} {}", directive(maker), directive(maker));
        let arguments = maker.text(" 7| -42| 0| 1234.5678| 1e6| 0.00001| \"é\\n`x\"| \"ab\"| true| nil| .Values.list| .Values.map| (add 1 64)", 3);
        format!("{{{{ printf {}{arguments} }}}}", literal(&format))
    });
}

#[test]
fn regular_expressions() {
    agree(|maker| {
        let pieces = r"§a§b§é§1§-§.§.§*§+§?§|§^§$§(a)§(b|)§(?P<n>a*)§(?i)§(?:ab)§(§)§[a-c]§[^a]§[\w-.]§[]a]§[a[]§[[:digit:]]§[a&&b]§\d§\W§\s§\b§\.§\/§\<§\pL§\Qa.\E§\x41§\1§\z§{§}§{2}§{1,}§{,2}§]§(?=a)§ ";
        let (pattern, text) =
            (literal(&maker.text(pieces, 4)), literal(&maker.text("a|b|A|é|1|-|.| |{|<|ab|\n|٣", 6)));
        let (name, last) = maker.one("regexMatch;|regexFind;|regexFindAll;-1|regexSplit;-1|regexSplit;2|regexReplaceAll;\"<$1x${1}$n$$$-${>\"|regexReplaceAllLiteral;\"$0\"").split_once(';').unwrap();
        shown(&format!("{name} {pattern} {text} {last}"))
    });
}

#[test]
fn versions() {
    agree(|maker| {
        let version = |maker: &mut Maker, part| {
            let numbers: Vec<_> =
                (0..maker.0.choice([1, 2, 2, 3, 3, 3]).unwrap()).map(|_| maker.one(part)).collect();
            [maker.one("||v"), &numbers.join("."), maker.one("||||||-0|-rc.1|-rc.10|-a|+b|-01")].concat()
        };
        let bound = |maker: &mut Maker| {
            [maker.one("|=|!=|>|<|>=|>= |<=|~|~>|^|=>"), &version(maker, "0|0|0|1|1|1|2|x|*")].concat()
        };
        let range = match maker.0.u8(..8) {
            0 => format!("{} - {}", version(maker, "0|1"), version(maker, "1|2|x")),
            1 | 2 => [&bound(maker), maker.one("§ §,§, § || §||§ ,§"), &bound(maker)].concat(),
            _ => bound(maker),
        };
        let checks = (0..6).map(|_| {
            format!(
                "{{{{ semverCompare \"{range}\" \"{}\" }}}} ",
                version(maker, "0|0|1|1|2|01").replace("-01", "")
            )
        });
        checks.collect()
    });
}

#[test]
fn strings() {
    agree(|maker| {
        let text = literal(&maker.text("a|bc|D|EF|Gh|1|23|_|-| |.|é|Ü|ß|世|+|/|..", 7));
        let number = maker.0.i8(-3..9);
        let names = [
            "camelcase",
            "snakecase",
            "kebabcase",
            "title",
            "untitle",
            "swapcase",
            "upper",
            "nospace",
            "initials",
            "clean",
            "dir",
            "base",
            "ext",
            "urlquery",
        ];
        let counted =
            ["trunc", "abbrev", "wrap", "abbrevboth 5", "splitn \"\""].map(|name| format!("{name} {number}"));
        names
            .map(String::from)
            .iter()
            .chain(&counted)
            .map(|call| format!("{{{{ {call} {text} }}}}|"))
            .collect()
    });
}

#[test]
fn encodings_and_addresses() {
    agree(|maker| match maker.0.u8(..4) {
        0 => shown(&format!("b64dec {}", literal(&maker.text("YQ|Y|YWJj|=|==|\n|-| ", 5)))),
        1 => shown(&format!("b32dec {}", literal(&maker.text("ME|M|MFRGGZDF|=|===|======|\n|a", 4)))),
        _ => {
            let parts = [
                "|||https://|https://|Redis://|//|a:",
                "|||u@|u:p%40@|:@|u:a@b@",
                "|a.test|a.test|[::1]|é|a b",
                "|||:80|:|:x",
                "|/|/a b|/%2F%41|/%z|//a|*",
                "||?a=b c|?",
                "||#a%20b|#",
            ];
            let address = literal(&parts.map(|part| maker.one(part)).concat());
            format!("{{{{ $u := urlParse {address} }}}}{{{{ toJson $u }}}} {{{{ urlJoin $u }}}}")
        }
    });
}

#[test]
fn dates() {
    agree(|maker| {
        let parts = "2006|06|01|1|Jan|January|02|2|_2|002|Mon|Monday|15|03|3|04|4|05|5|05.000|05.999|PM|pm|Z07:00|-0700|-07|Janet|T";
        let layout = literal(
            &(0..maker.0.usize(1..6))
                .map(|_| [maker.one(parts), maker.one(" |-|:|/|, |")].concat())
                .collect::<String>(),
        );
        let moment = format!(
            "(dateModify \"{}ms\" (toDate \"2006 -07\" \"2023 {}\"))",
            maker.0.u64(..70_000_000_000),
            maker.one("+00|-05")
        );
        let duration = literal(&maker.text("1|30|.5|h|m|s|ms|-|400h", 4));
        format!(
            "{{{{ $s := {moment}.Format {layout} }}}}{{{{ $s }}}} {{{{ toDate {layout} $s }}}} {{{{ durationRound {duration} }}}} {{{{ dateModify {duration} {moment} }}}}"
        )
    });
}

#[test]
fn globs() {
    agree(|maker| {
        let pattern = [
            maker.one("files/|files/|files/c/||**/|*/|files/**/|{files,e}"),
            maker.one("*|**|a|[a-b]|[!a]|?|{a,d}|d|"),
            maker.one("|.json|.*|.{txt,json}"),
        ];
        format!(
            "{{{{ range $path, $_ := .Files.Glob {} }}}}{{{{ $path }}}} {{{{ end }}}}",
            literal(&pattern.concat())
        )
    });
}
