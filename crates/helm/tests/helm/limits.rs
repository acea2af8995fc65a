//! A chart cannot take more than its share of time, memory or stack.

use std::time::Duration;

use moorline_helm::{Major, Request, Set};
use moorline_sandbox::testing::capped;

use crate::{
    archives::packed,
    judge::{Case, METADATA},
};

#[track_caller]
fn refuses(case: &Case, limit: &str) {
    let error = case.error();
    assert!(error.contains(&format!("limit of {limit}")), "{error:.300}");
}

fn template(text: impl AsRef<[u8]>) -> Case {
    Case::new().with("templates/a.yaml", text)
}

#[test]
fn sizes_of_text() {
    capped(768, || {
        let big = "{{ $big := repeat 1000000 \"a \\n\" }}";
        for text in [
            "{{ repeat 9000000000000 \"a\" }}",
            "{{ indent 100000 $big }}",
            "{{ replace \"a\" $big $big }}",
            "{{ join $big (until 1000) }}",
            "{{ wrapWith 1 $big $big }}",
            "{{ regexReplaceAll \"a\" $big $big }}",
            "{{ randAlpha 9000000000 }}",
            "{{ range 100 }}{{ $big = print $big $big }}{{ end }}",
            "{{ range 100 }}{{ $big }}{{ end }}",
        ] {
            refuses(&template(format!("{big}{text}")), "64 MiB");
        }
    });
}

#[test]
fn memory_of_values() {
    capped(768, || {
        for text in [
            "{{ until 9000000000000 }}",
            "{{ splitList \"\" (repeat 20000000 \"a\") }}",
            "{{ $l := list 1 }}{{ range 100 }}{{ $l = concat $l $l }}{{ end }}",
            "{{ $m := dict }}{{ range 100 }}{{ $m = dict \"a\" $m \"b\" $m }}{{ end }}{{ deepCopy $m }}",
            "{{ $m := dict }}{{ range 1000 }}{{ $_ := set $m (toString .) (repeat 10000000 \"a\") }}{{ end }}",
            "{{ define \"r\" }}{{ repeat 10000000 \"a\" }}{{ include \"r\" . }}{{ end }}{{ include \"r\" . }}",
        ] {
            refuses(&template(text), "256 MiB");
        }
    });
}

#[test]
fn a_map_that_holds_itself_is_freed() {
    capped(768, || {
        let case = template(
            "{{ $_ := set .Values \"big\" (repeat 50000000 \"a\") }}{{ $_ := set .Values \"self\" $ }}",
        );
        (0..20).for_each(|_| assert_eq!(case.ours(Major::Four).unwrap().len(), 0));
    });
}

#[test]
fn nesting() {
    capped(768, || {
        refuses(
            &template("{{ define \"r\" }}{{ include \"r\" . }}{{ end }}{{ template \"r\" . }}"),
            "2000 levels",
        );
        refuses(
            &template("{{ tpl .Values.t . }}").with("values.yaml", "t: '{{ tpl .Values.t . }}'"),
            "2000 levels",
        );
        for function in ["print", "toJson", "toYaml", "toToml", "deepCopy", "merge $n"] {
            let circles =
                "{{ $m := dict }}{{ $_ := set $m \"m\" $m }}{{ $n := dict }}{{ $_ := set $n \"m\" $n }}";
            refuses(&template(format!("{circles}{{{{ {function} $m }}}}")), "2000 levels");
        }
        refuses(
            &template("{{ $l := list }}{{ range 300000 }}{{ $l = list $l }}{{ end }}{{ $l }}"),
            "2000 levels",
        );
        refuses(&template("{{ if 1 }}".repeat(100_000)), "1000 levels");
        refuses(&template(format!("{{{{ {} }}}}", "(".repeat(100_000))), "1000 levels");
        refuses(&template("{{ fromYaml (repeat 100000 \"[\") }}"), "100 levels");
        refuses(&Case { sets: vec![(Set::Typed, "a.".repeat(100_000))], ..Case::new() }, "30 levels");
        refuses(
            &(1..20).fold(Case::new(), |case, depth| {
                case.with(&format!("{}Chart.yaml", "charts/c/".repeat(depth)), METADATA)
            }),
            "16",
        );
    });
}

#[test]
fn work() {
    capped(768, || {
        refuses(
            &template("{{ $l := until 1000000 }}{{ range 1000000 }}{{ $_ := first $l }}{{ end }}"),
            "50000000 steps",
        );
        refuses(&template("{{ $a := 1 }}".repeat(6000)), "5000 variables");
        refuses(&template("{{ regexReplaceAll (repeat 4000 \"(a?)\") \"a\" \"\" }}"), "64 KiB, 100 groups");
        refuses(&template("{{.}}".repeat(1_100_000)), "2000000 words");
        let doubling = |index| {
            format!(
                r##""d{index}": {{"allOf": [{{"$ref": "#/$defs/d{0}"}}, {{"$ref": "#/$defs/d{0}"}}]}},"##,
                index + 1
            )
        };
        let schema = format!(
            r##"{{"$ref": "#/$defs/d0", "$defs": {{{} "d50": {{}}}}}}"##,
            (0..50).map(doubling).collect::<String>()
        );
        let chart = Case::new().with("values.schema.json", schema).load().unwrap();
        let notices = chart.render(&Request::default()).unwrap().objects.notices;
        assert!(
            notices[0].message.contains("not checked")
                && notices[0].message.contains("limit of 50000000 steps")
        );

        let aliases: Vec<_> =
            (0..20).map(|index| format!("{{name: c, version: 1.0.0, alias: a{index}}}")).collect();
        let metadata =
            format!("{{apiVersion: v2, name: c, version: 1.0.0, dependencies: [{}]}}", aliases.join(","));
        let tower = (0..8).fold(Case::new(), |case, depth| {
            case.with(&format!("{}Chart.yaml", "charts/c/".repeat(depth)), &metadata)
        });
        refuses(&tower, "2000 subcharts");
        let wide = Case::new().with("Chart.yaml", &metadata).with("charts/c/Chart.yaml", METADATA);
        assert_eq!(wide.with("charts/c/large", vec![0; 50 << 20]).ours(Major::Four).unwrap().len(), 0);

        let endless = template("{{ range 1000000000 }}{{ end }}");
        let mut request = endless.request(Major::Four);
        request.timeout = Duration::from_millis(20);
        assert!(endless.render(&request).unwrap_err().to_string().contains("longer than the limit of 20ms"));
    });
}

#[test]
fn archives() {
    capped(768, || {
        let zeros = vec![0; 30 << 20];
        let subchart = packed(&[("c/Chart.yaml", METADATA.as_bytes()), ("c/zeros", &zeros)]);
        refuses(
            &(0..40).fold(Case::new(), |case, index| case.with(&format!("charts/{index}.tgz"), &subchart)),
            "100 MiB",
        );
        let nest =
            |inner: Vec<u8>, _| packed(&[("c/Chart.yaml", METADATA.as_bytes()), ("c/charts/c.tgz", &inner)]);
        refuses(&Case::new().with("charts/c.tgz", (0..30).fold(Vec::new(), nest)), "16");
    });
}
