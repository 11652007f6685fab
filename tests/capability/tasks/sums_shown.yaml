task: sums_shown
tag: sums
custom_dataset: !function sums.rows
output_type: generate_until
fewshot_split: train
test_split: test
num_fewshot: 1
doc_to_text: question
doc_to_target: answer
metric_list:
  - {metric: exact_match, aggregation: mean, higher_is_better: true}
