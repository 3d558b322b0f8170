package engine

import (
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestTheModelOfAnArmThatNamesNone(t *testing.T) {
	for _, c := range []struct{ listed, preferred, want string }{
		{"y x", "", "y"},
		{"y x", "x", "x"},
		{"y x", "x y", "x"},
		{"y z", "x", "y"},
		{"y z", "x z", "z"},
	} {
		got := chooseModel(strings.Fields(c.listed), strings.Fields(c.preferred))
		Equal(t, "of "+c.listed+", preferring "+c.preferred, got, c.want)
	}
}
