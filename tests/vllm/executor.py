"""Takes the model's place behind vLLM's scheduler."""

from __future__ import annotations

import time
from dataclasses import dataclass

import torch
from vllm.v1.core.sched.output import SchedulerOutput
from vllm.v1.executor.abstract import Executor
from vllm.v1.kv_cache_interface import FullAttentionSpec
from vllm.v1.outputs import ModelRunnerOutput

# These follow model/tokenizer.json, in which each printable character is a token with its code as its id.
END_TOKEN = 1
ANSWER = [ord(character) for character in "no model wrote this. "]

CACHE_TOKENS = 1 << 17


class WeightlessModel(torch.nn.Module):
    """The architecture of model/config.json. vLLM inspects its signatures, and nothing builds or calls it."""

    def __init__(self, vllm_config: object, prefix: str = "") -> None:
        raise NotImplementedError

    def forward(self, input_ids: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError

    def compute_logits(self, hidden_states: torch.Tensor, sampling_metadata: object) -> torch.Tensor:
        raise NotImplementedError


@dataclass(frozen=True)
class Behaviour:
    step_seconds: float
    end_token_from: int | None

    def token(self, position: int) -> int:
        if self.end_token_from is not None and position >= self.end_token_from:
            return END_TOKEN
        return ANSWER[position % len(ANSWER)]


@dataclass
class Progress:
    prompt_tokens: int
    computed_tokens: int
    sampled_tokens: int = 0


class WeightlessExecutor(Executor):
    """Sleeps for each step, however large its batch, and gives every request the same answer."""

    behaviour: Behaviour
    supported_tasks = ("generate",)

    def _init_executor(self) -> None:
        self.requests: dict[str, Progress] = {}
        self.layer = FullAttentionSpec(
            block_size=self.cache_config.block_size, num_kv_heads=1, head_size=1, dtype=torch.float32, use_mla=False
        )

    def get_kv_cache_specs(self) -> list[dict[str, FullAttentionSpec]]:
        return [{"attention": self.layer}]

    def determine_available_memory(self) -> list[int]:
        return [CACHE_TOKENS // self.layer.block_size * self.layer.page_size_bytes]

    def collective_rpc(self, *args: object, **kwargs: object) -> list[None]:
        """Answers for the workers, of which there are none."""
        return [None]

    def check_health(self) -> None:
        """Nothing here can fail."""

    def execute_model(self, step: SchedulerOutput) -> ModelRunnerOutput:
        self.follow_scheduler(step)
        batch = list(step.num_scheduled_tokens)
        if batch:
            time.sleep(self.behaviour.step_seconds)
        return ModelRunnerOutput(
            req_ids=batch,
            req_id_to_index={request_id: index for index, request_id in enumerate(batch)},
            sampled_token_ids=[self.advance(request_id, step) for request_id in batch],
            logprobs=None,
            prompt_logprobs_dict={},
            pooler_output=[],
        )

    def follow_scheduler(self, step: SchedulerOutput) -> None:
        """Takes its count of computed tokens, which a cache hit raises and a preemption resets."""
        for request_id in step.finished_req_ids:
            self.requests.pop(request_id, None)
        for new in step.scheduled_new_reqs:
            self.requests[new.req_id] = Progress(len(new.prompt_token_ids), new.num_computed_tokens)
        known = step.scheduled_cached_reqs
        for index, request_id in enumerate(known.req_ids):
            self.requests[request_id].computed_tokens = known.num_computed_tokens[index]

    def advance(self, request_id: str, step: SchedulerOutput) -> list[int]:
        """Samples one token, or none while a prefill is unfinished."""
        request = self.requests[request_id]
        request.computed_tokens += step.num_scheduled_tokens[request_id]
        if request.computed_tokens < request.prompt_tokens + request.sampled_tokens:
            return []
        token = self.behaviour.token(request.sampled_tokens)
        request.sampled_tokens += 1
        return [token]
