include: sums_shown.yaml
task: sums_voted
num_fewshot: 0
repeats: 3
generation_kwargs: {until: [], do_sample: true, temperature: 0.7}
