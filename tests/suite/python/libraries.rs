//! Real programs that use pandas, asyncio, numpy, PyTorch and Pillow.

use std::collections::{BTreeMap, HashSet};
use std::{env, fs};

use serde_json::Value;

use super::{ask, lose_binaries, number, row, script};
use crate::support::{assert_says, fixture, hex, step, toolbox};

fn addresses(listing: &Value) -> impl Iterator<Item = (u64, u64)> {
    let blocks = listing["allocations"].as_array().unwrap().iter();
    blocks.map(|block| (hex(block["address"].as_str().unwrap()), number(&block["size"])))
}

#[apply(trial)]
fn references_agree_with_gc_get_referents() {
    let cores = script("science", &[], "referents.py").cores();
    let ledger = fs::read_to_string(cores.file("referents")).unwrap();
    let lines: Vec<Vec<&str>> =
        ledger.lines().map(|line| line.split_whitespace().collect()).collect();
    let commands: String =
        lines.iter().map(|words| format!("list outgoing {}\n", words[0])).collect();
    let core = cores.core("referents");
    let all = ask(
        &core,
        ["list used", "list used %ContainerPythonObject", "list used weakref.ReferenceType"],
    );
    let blocks: BTreeMap<u64, u64> = addresses(&all[0]).collect();
    let block_of = |address: u64| {
        blocks
            .range(..=address)
            .next_back()
            .filter(|(at, size)| address < *at + *size)
            .map(|(at, _)| *at)
    };
    // The collector is not told of an object's weak references either.
    let weak: HashSet<u64> = addresses(&all[2]).map(|(at, _)| at).collect();
    let containers: HashSet<u64> =
        addresses(&all[1]).map(|(at, _)| at).filter(|at| !weak.contains(at)).collect();
    // Static objects have no block.
    let in_heap =
        lines.iter().zip(commands.lines()).filter(|(words, _)| block_of(hex(words[0])).is_some());
    let (lines, commands): (Vec<_>, Vec<_>) = in_heap.unzip();

    let (mut compared, mut missed, mut invented) = (0, BTreeMap::<&str, u64>::new(), 0);
    for (words, answer) in lines.iter().zip(ask(&core, commands)) {
        let found: HashSet<u64> = addresses(&answer).map(|(at, _)| at).collect();
        let told: HashSet<u64> = words[2..].iter().filter_map(|word| block_of(hex(word))).collect();
        let own = block_of(hex(words[0]));
        compared += told.len() as u64;
        for _ in told.iter().filter(|block| !found.contains(block) && Some(**block) != own) {
            *missed.entry(words[1]).or_default() += 1;
        }
        // The collector is not told of storage, nor of keys that are strings.
        if words[1] == "exact" {
            invented += found
                .iter()
                .filter(|block| containers.contains(block) && !told.contains(block))
                .count();
        }
    }
    note!("{compared} references compared; missed {missed:?}; invented {invented}");
    assert!(compared > 10_000);
    assert_eq!((missed.remove("exact"), invented), (None, 0));
    // An extension's object may reach some of its referents through blocks of its own.
    assert!(missed.values().sum::<u64>() < compared / 50, "{missed:?}");
}

#[apply(trial)]
fn tensors_have_their_device_and_views_their_base() {
    let cores = script("science", &[], "tensors.py").cores();
    let answers = ask(
        &cores.core("tensors"),
        [
            "summarize buffers",
            &format!("path {}", cores.said("boxed")),
            &format!("path {}", cores.said("weight")),
        ],
    );
    let buffers = &answers[0];
    assert_eq!(
        row(buffers, "tensor float32 (200, 300)  __main__.model._parameters['weight']")["bytes"],
        240_000
    );
    assert_eq!(row(buffers, "tensor uint8 (2, 3, 4, 5, 6, 7)  __main__.deep")["bytes"], 5040);
    let view = row(buffers, "tensor int64 (400,)  __main__.row");
    assert_eq!(view["bytes"], 1_600_000);
    assert_eq!(view["view"], "shows 3200 of the bytes that it pins");
    assert_eq!(row(buffers, "tensor float16 (1000, 1000)  __main__.planned")["device"], "meta");
    assert_eq!(buffers["totals"]["meta"]["bytes"], 2_000_000);
    assert_eq!(answers[1]["path"], "__main__.boxes[2]");
    for (name, bytes) in [
        ("tensor float32 (200, 300)  __main__.model._parameters['weight'].grad", 240_000),
        ("['momentum_buffer']", 240_000),
        ("tensor float32 (80, 300)  __main__.losses[1].grad_fn.<MmBackward0>", 96_000),
        ("tensor float32 (70, 200)  __main__.losses[0].grad_fn.<ExpBackward0>", 56_000),
        ("tensor float32 (90, 300)  __main__.custom.grad_fn.<SquareBackward>", 108_000),
        ("tensor float32 (400,)  __main__.sliced", 960_000),
        ("tensor int64 (2, 5000)  __main__.sparse._indices", 80_000),
        ("tensor float32 (5000,)  __main__.sparse._values", 20_000),
        ("storage (123456,)  __main__.bare", 123_456),
        ("tensor float8_e4m3fn (7000,)  __main__.narrow", 7000),
        ("(33000,)  __main__.borrowed", 264_000),
    ] {
        assert_eq!(row(buffers, name)["bytes"], bytes, "{name}");
    }
    assert_eq!(row(buffers, "__main__.sliced")["view"], "shows 1600 of the bytes that it pins");
    // The wrapper has no memory, and the borrowed array counts once.
    assert!(
        (4_290_000..4_300_000).contains(&number(&buffers["totals"]["host"]["bytes"])),
        "{buffers}"
    );
    let grown = step(&cores.core("tensors"), &cores.core("graphs"));
    assert_says(
        &grown["conclusion"],
        &["10 more autograd graphs at __main__.kept[*].grad_fn"],
        &[],
    );
    // A parameter that only a graph still holds is live, though its model is garbage.
    assert_eq!(answers[2]["path"], "__main__.orphan.grad_fn.<AccumulateGrad>");
}

/// `types_large_images` is whether the release keeps a list of a large image's blocks.
fn check_images(release: &str, python: &str, types_large_images: bool) {
    let path = env::join_paths([fixture("python"), toolbox(&format!("pillow-{release}"))]).unwrap();
    let cores = script(python, &[], "images.py").env("PYTHONPATH", path).cores();
    let core = cores.core("images");
    lose_binaries(&core);
    let ledger = cores.output.lines().filter_map(|line| line.strip_prefix("image "));
    let ledger: Vec<Vec<&str>> = ledger.map(|line| line.split(' ').collect()).collect();
    let objects = ledger.iter().map(|words| words[1]).chain([cores.said("damaged")]);
    let totals = ["summarize buffers /top 0", "summarize types /top 0"].map(String::from);
    let answers = ask(&core, totals.into_iter().chain(objects.map(|at| format!("describe {at}"))));
    let [buffers, types, described @ .., damaged] = &answers[..] else { panic!("{answers:?}") };

    assert_eq!(buffers["rows"].as_array().unwrap().len(), ledger.len(), "{buffers}");
    for (words, description) in ledger.iter().zip(described) {
        let [index, _, mode, width, height, bytes] = words[..] else { panic!("{words:?}") };
        let image = format!("image {mode} ({width}, {height})");
        let buffer = row(buffers, &format!("{image}  __main__.images[{index}]"));
        assert_eq!(buffer["bytes"].to_string(), bytes);
        assert!(description.to_string().contains(&image), "{description}");
    }
    assert!(damaged.to_string().contains("<unreadable image>"), "{damaged}");

    let said = |key| cores.said(key).parse::<u64>().unwrap();
    let pixels = said("owned") + if types_large_images { said("large") } else { 0 };
    let counted = number(&row(types, "PIL._imaging.ImagingCore")["bytes"]);
    // Blocks are rounded up, but by far less than the pixels that were only borrowed.
    assert!((pixels..pixels + 200_000).contains(&counted), "{counted} for {pixels}");
}

#[apply(trial)]
fn pillow_4_images_have_their_mode_size_and_pixels() {
    check_images("4.1.1", "2.7", false);
}

#[apply(trial)]
fn pillow_9_images_have_their_mode_size_and_pixels() {
    check_images("9.5.0", "3.9", true);
}

#[apply(trial)]
fn pillow_13_images_have_their_mode_size_and_pixels() {
    check_images("13.0.0", "3.12", true);
}
