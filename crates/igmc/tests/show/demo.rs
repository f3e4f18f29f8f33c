use crate::{Folder, number};

#[test]
fn the_three_inputs_get_different_answers_and_the_files_work() {
    let folder = Folder::new();
    let found = folder.json("demo --out demo");
    let [familiar, ambiguous, unseen] = [0, 1, 2].map(|index| &found["examples"][index]);
    assert!(number(&familiar["probability"]) > 0.95 && number(&familiar["novelty"]) < 0.8);
    assert!(number(&ambiguous["aleatoric_var"]) > 10.0 * number(&familiar["aleatoric_var"]));
    assert!(number(&unseen["novelty"]) > 0.9 && number(&unseen["epistemic_var"]) > 0.2);
    assert!(number(&unseen["epistemic_share"]) > number(&ambiguous["epistemic_share"]));

    let scored =
        folder.json("evaluate demo/model.igmc demo/digits-test.csv --ood demo/digits-upside-down.csv");
    assert_eq!(scored["accuracy"], found["accuracy"]);
    assert!(number(&scored["accuracy"]) > 0.95 && number(&scored["ood"][0]["auroc"]) > 0.85);
    assert!(folder.read("demo/digits-train.csv").lines().next().unwrap().ends_with(",digit"));
    assert!(folder.read("demo/report.html").contains("<img"));
    assert!(image::open(folder.path("demo/demo.png")).is_ok());
}
