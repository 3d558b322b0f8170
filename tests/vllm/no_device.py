"""The platform on which vLLM believes that it runs."""

from __future__ import annotations

from vllm.platforms.interface import Platform, PlatformEnum


class NoDevice(Platform):
    """Has no kernels, and so needs nothing of the host's processor."""

    _enum = PlatformEnum.OOT
    device_name = "cpu"
    device_type = "cpu"

    @classmethod
    def supports_v1(cls, model_config: object) -> bool:
        return True

    @classmethod
    def is_async_output_supported(cls, enforce_eager: bool | None) -> bool:
        return False

    @classmethod
    def get_device_name(cls, device_id: int = 0) -> str:
        return "none"
