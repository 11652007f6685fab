task: marked_unsafe
unsafe_code: true
output_type: generate_until
test_split: test
doc_to_text: question
doc_to_target: answer
gen_prefix: "def f():"
generation_kwargs: {until: ["\nprint"]}
metric_list:
  - {metric: exact_match, aggregation: mean, higher_is_better: true}
