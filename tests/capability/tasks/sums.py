from datasets import Dataset


def rows(**_):
    return {
        "train": Dataset.from_dict({"question": ["4+4"], "answer": ["8"]}),
        "test": Dataset.from_dict({"question": ["1+1", "1+2"], "answer": ["2", "3"]}),
    }
