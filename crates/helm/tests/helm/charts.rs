//! What belongs to a chart, and what becomes of its templates' output.

use moorline_helm::{Ignore, Major};
use moorline_manifest::Origin;

use crate::judge::{BOTH, Case, assert_charts_agree};

pub(crate) fn object(kind: &str, name: &str) -> String {
    format!("apiVersion: v1\nkind: {kind}\nmetadata:\n  name: {name}\n")
}

fn showing(expression: &str) -> String {
    object("X", "{{ .Chart.Name }}") + &format!("shown: {{{{ {expression} | toJson | quote }}}}\n")
}

fn subchart(case: Case, name: &str, more: &str) -> Case {
    case.with(
        &format!("charts/{name}/Chart.yaml"),
        format!("{{apiVersion: v2, name: {name}, version: 1.0.0, {more}}}"),
    )
}

#[track_caller]
fn agree(cases: &[Case], passing: usize) {
    BOTH.into_iter().for_each(|helm| assert_eq!(assert_charts_agree(cases, helm), passing));
}

#[test]
fn documents_are_cut_trimmed_and_sorted() {
    let hook =
        |kind, events| object(kind, "hook") + &format!("  annotations: {{helm.sh/hook: '{events}'}}\n");
    let kinds = [
        "Zebra",
        "Job",
        "ValidatingWebhookConfiguration",
        "Apple",
        "APIService",
        "Namespace",
        "Secret",
        "Job",
    ];
    let (a, b) = (object("Secret", "a"), object("Pod", "b"));
    let outputs = [
        Vec::from_iter(kinds.iter().enumerate().map(|(index, kind)| object(kind, &format!("n{index}"))))
            .join("---\n"),
        [
            hook("Job", "Pre-Install, test"),
            hook("Secret", "post-delete"),
            hook("Pod", "later"),
            hook("Role", ""),
            b.clone(),
        ]
        .join("---\n"),
        format!("\n\n---\n# only a comment\n--- # more\n{a}---{b}---\n---\n\n"),
        format!("---\n---\n{a}x: |+\n  kept\n\n\n---\n---\n{b}x: |\n  spaces  \n"),
        format!("{a}x: |+\n  kept\n\n   \n"),
        format!("{a}x: 1\nx: 2\ny: <no value>\r\n---\r\n{b}"),
        "{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Pod, metadata: {name: a}}]}".into(),
    ];
    let with_other = |output: &String| {
        Case::new().with("templates/a.yaml", output).with("templates/sub/b.txt", object("Pod", "z"))
    };
    let alone = |output: &String| Case::new().with("templates/a.yaml", output);
    agree(
        &Vec::from_iter(outputs.iter().map(with_other).chain(outputs.iter().map(alone))),
        2 * outputs.len(),
    );
}

#[test]
fn all_charts_share_their_definitions_and_their_changes() {
    let define = |text: &str| format!("{{{{ define \"d\" }}}}{text}{{{{ end }}}}");
    let count = "{{ $_ := set .Values.global \"seen\" (cat .Values.global.seen .Template.Name) }}".to_owned();
    let base = subchart(subchart(Case::new(), "sub", ""), "lib", "type: library")
        .with("values.yaml", "global: {seen: start}")
        .with("charts/lib/templates/_d.tpl", define("library"))
        .with("charts/lib/templates/never.yaml", "{{ fail }}")
        .with("charts/sub/templates/a.yaml", count.clone() + &showing("list (include \"d\" .) .Values .Chart.IsRoot .Template"))
        .with("templates/z.yaml", &count)
        .with("templates/NOTES.txt", count.clone() + "not: [YAML")
        .with("templates/_partial.yaml", "{{ fail \"never\" }}")
        .with("templates/a.yaml", showing("list (include \"d\" .) .Values .Subcharts.sub.Chart.Name (include (print .Template.BasePath \"/z.yaml\") .)"));
    let cases = [
        base.clone(),
        base.clone().with("templates/_a.tpl", define("first")).with("templates/_b.tpl", define("second")),
        base.clone().with("templates/_a.tpl", define(" ")),
        base.with("templates/NOTES.txt", "{{ fail \"notes\" }}"),
    ];
    agree(&cases, 3);
}

#[test]
fn metadata_files_and_crds() {
    let base = Case::new().with("templates/a.yaml", showing("list .Chart .Files"));
    let chart = |more: &str| base.clone().with("Chart.yaml", format!("name: c\nversion: 1.0.0\n{more}"));
    let full = "apiVersion: v2\nappVersion: 1.10\ndescription: \"a\\tb\\n\"\nKeywords: [a, 1]\nannotations: {a: 1}\n\
        maintainers: [{name: x, url: y}]\ndependencies: [{name: sub, version: 1.x, alias: s, import-values: [a]}]";
    let crds = |case: Case| {
        case.with("crds/b.YML", object("B", "'{{ b }}'"))
            .with("crds/a/a.json", object("A", "a"))
            .with("crds/c.txt", "")
    };
    let off = "dependencies: [{name: sub, version: 1.0.0, condition: 'on'}]";
    let passing = [
        subchart(chart(full), "sub", ""),
        subchart(chart(""), "sub", "")
            .with("requirements.yaml", "dependencies: [{name: sub, version: '*', alias: t}]"),
        crds(subchart(base.clone(), "sub", ""))
            .with("charts/sub/crds/d.yaml", object("D", "d"))
            .with("charts/_skipped", ""),
        subchart(chart(off), "sub", "")
            .with("charts/sub/crds/d.yaml", object("D", "d"))
            .with("values.yaml", "'on': false"),
        subchart(chart(off), "sub", "")
            .with("requirements.yaml", "dependencies:")
            .with("values.yaml", "'on': false")
            .with("charts/sub/templates/a.yaml", object("X", "sub")),
        chart("description: |\n  last\n---\n["),
        base.clone()
            .with("Chart.lock", "")
            .with("README.md", "\u{feff}marked")
            .with("values.schema.json", "{}"),
        Case { kube_version: Some("v1.30.1-gke.1".into()), ..chart("kubeVersion: '>=1.20'") }
            .with("templates/b.yaml", showing(".Capabilities.KubeVersion")),
    ];
    let failing = [
        "type: library",
        "type: other",
        "kubeVersion: <1.20",
        "dependencies: [{name: absent}]",
        "version: one",
        "keywords: a",
    ];
    agree(
        &[&passing[..], &failing.map(chart), &[base.clone().with("charts/README.md", "")]].concat(),
        passing.len(),
    );
}

#[test]
fn helmignore() {
    let paths = ["a.txt", "b.md", "docs/a.txt", "docs/deep/b.md", "other/docs", "templates/.swp"];
    for rules in [
        "",
        "*.txt\n# b.md",
        "docs/",
        "docs",
        "/a.txt",
        "docs/*.txt",
        "[a-b].??\r\n",
        "*/deep",
        "/*.md\n!*",
        "!*.*",
    ] {
        let ignore = Ignore::parse(rules, &Origin::new(".helmignore")).unwrap();
        let is_kept = |path: &&str| {
            !ignore.ignores(path, false)
                && path.match_indices('/').all(|(end, _)| !ignore.ignores(&path[..end], true))
        };
        let base = Case::new().with("templates/a.yaml", showing(".Files")).with(".helmignore", rules);
        let mut all = paths.iter().fold(base, |case, path| case.with(path, ""));
        let theirs = all.theirs(Major::Four).unwrap();
        all.files.retain(|(path, _)| is_kept(&path.as_str()));
        assert_eq!(all.ours(Major::Four).unwrap(), theirs, "{rules}");
    }
    let error = Ignore::parse("a\n**/b", &Origin::new(".helmignore")).err().unwrap();
    assert_eq!(error.origin.to_string(), ".helmignore:2");
}

#[test]
fn schemas() {
    let case = |schema: &str, values: &str| {
        let base = subchart(Case::new(), "sub", "")
            .with("templates/a.yaml", object("X", "a"))
            .with("values.schema.json", schema);
        Case {
            values: vec![values.into()],
            ..base.with("charts/sub/values.schema.json", r#"{"properties": {"n": {"minimum": 1}}}"#)
        }
    };
    let lenient = r##"{"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"u": {"format": "uri"},
        "a": {"$id": "#/properties/a b[0]", "pattern": "^[\\w-.]+$"}, "b": {"pattern": "^{{.*}}$"}, "m": {"multipleOf": 0.1}}}"##;
    let typed = r##"{"$schema": "http://json-schema.org/draft-07/schema#", "required": ["a"],
        "properties": {"a": {"$ref": "#/definitions/a"}, "u": {"format": "uri"}}, "definitions": {"a": {"type": "integer"}}}"##;
    let passing = [
        case(typed, "a: 1"),
        case("{}", "sub: {'n': 1}"),
        case(lenient, "{a: a-b, b: '{{ x }}', u: 'http://a/{{ x }}', m: 0.3}"),
    ];
    let failing = [
        case(lenient, "a: a b"),
        case(typed, "a: 1.5"),
        case(typed, "b: 1"),
        case(typed, "{a: 1, u: ' '}"),
        case("{}", "sub: {'n': 0}"),
        case("{", "a: 1"),
        case(r#"{"type": 1}"#, "a: 1"),
    ];
    agree(&[&passing[..], &failing].concat(), passing.len());
}

#[test]
fn a_schema_is_never_fetched_and_may_be_only_advice() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}/s.json", listener.local_addr().unwrap());
    let either =
        format!(r#"{{"oneOf": [{{"$ref": "{address}#/definitions/a"}}, {{"$ref": "file:///etc/passwd"}}]}}"#);
    let schema = format!(r#"{{"properties": {{"a": {either}, "b": {{"type": "string"}}}}}}"#);
    let mut case = Case::new().with("values.schema.json", schema).with("values.yaml", "a: 1");
    let notices = |case: &Case, request| {
        Vec::from_iter(
            case.load().unwrap().render(request).unwrap().objects.notices.iter().map(|it| it.to_string()),
        )
    };
    let request = case.request(Major::Four);
    assert!(matches!(&*notices(&case, &request), [only] if only.contains("is never fetched")));
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());

    case.values.push("# mine\nb: 123456".into());
    let fault = "mine.yaml:2: .Values.b has the type number, but has to be string, says c/values.schema.json";
    assert_eq!(case.error(), fault);
    let mut request = case.request(Major::Four);
    request.is_schema_advisory = true;
    assert_eq!(notices(&case, &request)[0], fault);
}
