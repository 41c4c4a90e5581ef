//! What each error code means. In `errors.txt`, a paragraph's first line lists its codes.

pub fn text(code: i32) -> Option<&'static str> {
    let paragraphs = include_str!("errors.txt").split("\n\n");
    let lists = |codes: &str| codes.split(' ').any(|listed| listed.parse() == Ok(code));
    let (_, text) = paragraphs.filter_map(|all| all.split_once('\n')).find(|p| lists(p.0))?;
    Some(text.trim_end())
}

#[test]
fn every_code_has_a_text_and_every_name_in_one_exists() {
    let hazards = cltap_hazards::HAZARDS.iter().map(|hazard| hazard.id);
    let known: Vec<_> = hazards.chain(cltap_fixes::FIXES.iter().map(|fix| fix.name)).collect();
    for code in cltap_api::Group::ERROR.constants() {
        let text = text(code.value as i32).expect(code.name);
        assert!(text.len() > 40 && text.lines().all(|line| line.len() <= 100), "{}", code.name);
        text.split('`')
            .skip(1)
            .step_by(2)
            .for_each(|name| assert!(known.contains(&name), "{name}"));
    }
}
