//! Puts statements at the start of Go functions, as the directives in the SDK's `_patches` say.

#[derive(Debug, PartialEq)]
pub struct Insertion<'a> {
    /// How the function's first line starts.
    pub header: &'a str,
    statement: &'a str,
    pub is_optional: bool,
}

pub fn insertions(patch: &str) -> Vec<Insertion<'_>> {
    let lines: Vec<_> = patch.lines().collect();
    let pairs = lines.windows(2).filter_map(|pair| {
        let (directive, header) = pair[0].strip_prefix("//pintle:")?.split_once(' ')?;
        Some(Insertion {
            header,
            statement: pair[1].strip_prefix("//pintle:do ")?,
            is_optional: directive == "ifat",
        })
    });
    pairs.collect()
}

impl Insertion<'_> {
    /// `false` if the source lacks the function. Every line keeps its number.
    pub fn apply(&self, source: &mut String) -> bool {
        let Some(start) = source.find(&format!("\n{}", self.header)) else { return false };
        // A short function has its body on the same line.
        let Some(brace) = source[start..].find(" {") else { return false };
        source.insert_str(start + brace + 2, &format!(" {};", self.statement));
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_goes_first_in_its_function_and_moves_no_line() {
        let patch = "package p\n//pintle:at func A(x\n//pintle:do return a(x)\n\n//pintle:ifat func (m *M) B()\n//pintle:do b()\n";
        let [a, b] = &insertions(patch)[..] else { panic!() };
        assert!(!a.is_optional && b.is_optional);
        let mut source =
            "// func A(x\nfunc A(x interface{},\n\ty int) error {\n}\nfunc (m *M) B() { m.c() }\n".to_owned();
        assert!(a.apply(&mut source) && b.apply(&mut source));
        assert_eq!(
            source,
            "// func A(x\nfunc A(x interface{},\n\ty int) error { return a(x);\n}\nfunc (m *M) B() { b(); m.c() }\n"
        );
        assert!(!a.apply(&mut "\nfunc A(renamed int) {\n}".to_owned()));
    }
}
