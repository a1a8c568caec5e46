"""Published config.json files must give the parameter counts of the published models."""

import json
import os
import subprocess
import unittest

from huggingface_hub import hf_hub_download

# As transformers counts them in the class that each config names.
PARAMETERS = {
    "openai-community/gpt2": 124_439_808,
    "google-t5/t5-small": 60_506_624,
    "google-bert/bert-base-uncased": 109_514_298,
    "google/vit-base-patch16-224": 86_567_656,
}


class PublicModels(unittest.TestCase):
    def test_parameter_counts(self):
        for name, parameters in PARAMETERS.items():
            with self.subTest(name):
                config = hf_hub_download(name, "config.json")
                command = [os.environ["SHARDSIM"], "check", "--model", config, "--json"]
                command += ["--gpu", "H100", "--gpus", "2"]
                result = subprocess.run(command, capture_output=True, text=True, check=False)
                self.assertEqual(result.returncode, 0, result.stderr)
                self.assertEqual(json.loads(result.stdout)["parameters"], parameters)
