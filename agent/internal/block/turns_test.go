package block

import (
	"strings"
	"sync"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestTurnsGoByStepInMirroredOrder(t *testing.T) {
	var taken []string
	player := func(name string, cases int) func(*turnTaker) {
		return func(s *turnTaker) {
			for index := range cases {
				s.await(step{stage: stageFirstPhase, part: 1 + index, round: index})
				taken = append(taken, name)
			}
			s.await(step{stage: stageFirstPhase + 1})
			taken = append(taken, strings.ToLower(name))
		}
	}
	takeTurns([]func(*turnTaker){player("A", 4), player("B", 6)})
	Equal(t, "turns", strings.Join(taken, ""), "ABBABAAB"+"BB"+"ab")
}

func TestLaunchesLoadAtTheSameTime(t *testing.T) {
	var loading sync.WaitGroup
	loading.Add(2)
	probed := 0
	player := func(s *turnTaker) {
		s.await(step{stage: stageLoadAtOnce})
		loading.Done()
		loading.Wait()
		s.await(step{stage: stageProbe})
		probed++
	}
	takeTurns([]func(*turnTaker){player, player})
	Equal(t, "probed", probed, 2)
}
