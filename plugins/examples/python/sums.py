"""A workload plugin: sums whose answers are checked, with a second try after a wrong one."""

from __future__ import annotations

from collections.abc import Iterator

from orchestrator_workload import Draw, Proto, Setting, Settings, Workload, answer_text, continued, pb, serve, user


class Sums(Workload):
    name = "sums"
    version = "1"
    summary = "Additions, with a second try after a wrong answer."
    settings = {"digits": Setting(3, "The length of each term."), "max_tokens": Setting(32, "Room for each answer.")}

    def validate(self, settings: Settings) -> Proto:
        if settings["digits"] < 1:
            raise ValueError("digits must be at least 1")
        return pb.Shape()

    def cases(self, settings: Settings, draw: Draw) -> Iterator[Proto]:
        for number in range(draw.count):
            a, b = (draw.random.randrange(10 ** settings["digits"]) for _ in range(2))
            request = pb.Request(
                messages=[user(f"What is {a} + {b}?")],
                max_tokens=settings["max_tokens"],
                # A router can keep both tries on one replica by this.
                headers={"X-Session-Id": f"sum-{number}"},
            )
            yield pb.Case(id=str(number), request=request, conversation=True, state=str(a + b).encode())

    def check(self, settings: Settings, exchange: Proto) -> Proto:
        right = exchange.case.state.decode() in answer_text(exchange)
        return pb.Grade(passed=right, reason="the sum is wrong", scores={"credit": right / exchange.turn})

    def next(self, settings: Settings, exchange: Proto) -> Proto | None:
        if exchange.turn > 1 or self.check(settings, exchange).passed:
            return None
        return continued(exchange, user("That is wrong. Try once more."))


if __name__ == "__main__":
    serve(Sums())
