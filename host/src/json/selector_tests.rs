use std::collections::BTreeMap;

use proptest::prelude::*;

use super::selector::Selector;

fn selects(selector: &str, labels: &[(&str, &str)]) -> bool {
    let labels = BTreeMap::from_iter(labels.iter().copied());
    selector.parse::<Selector>().unwrap().matches(|key| labels.get(key))
}

#[test]
fn each_operator_means_what_it_does_in_kubernetes() {
    let labels = [("example.com/a", "x"), ("n", "5"), ("empty", "")];
    for holds in
        ["", "example.com/a==x", "n in (4, 5),empty=", "b!=x", "b notin (x)", "n", "!b", "n>4, n < 6"]
    {
        assert!(selects(holds, &labels), "{holds}");
    }
    for fails in ["n=4", "b=", "n notin (5,6)", "b", "!n", "n>5", "example.com/a>1", "n=5,b"] {
        assert!(!selects(fails, &labels), "{fails}");
    }
}

#[test]
fn malformed_selectors_are_refused() {
    for bad in
        [",", "a,", "a=b c", "a in b", "a in (b", "a>b", "=b", "a/b/c", "-a", "a=b&watch=1", "a near b"]
    {
        assert!(bad.parse::<Selector>().is_err(), "{bad}");
    }
}

#[test]
fn plainly_disjoint_selectors_do_not_overlap() {
    for (one, other) in [("a=1", "a=2"), ("a=1", "a!=1"), ("a", "!a"), ("a in (1,2)", "a>2"), ("a=1,b", "!a")]
    {
        assert!(!one.parse::<Selector>().unwrap().may_overlap(&other.parse().unwrap()), "{one} and {other}");
    }
}

fn selector() -> impl Strategy<Value = Selector> {
    let requirement = "![ab]|[ab]((=|!=|>|<)[1-3]| (not)?in \\([1-3],[1-3]\\))?";
    prop::collection::vec(requirement, 0..3).prop_map(|parts| parts.join(",").parse().unwrap())
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_printed_selector_reads_back(selector in selector()) {
        prop_assert_eq!(selector.to_string().parse(), Ok(selector));
    }

    #[test]
    fn shortcuts_agree_with_matching(
        one in selector(),
        other in selector(),
        labels in prop::collection::btree_map("[ab]", "[1-3]", 0..3),
    ) {
        let selects = |selector: &Selector| selector.matches(|key| labels.get(key));
        prop_assert_eq!(selects(&one.and(&other)), selects(&one) && selects(&other));
        if selects(&one) {
            prop_assert!(!selects(&other) || one.may_overlap(&other));
            prop_assert!(selects(&other) || !one.is_within(&other));
            prop_assert!(one.required_labels().next().is_none_or(|(key, value)| labels[key] == value));
        }
    }
}
