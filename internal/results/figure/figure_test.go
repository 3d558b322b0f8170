package figure

import (
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestQuantities(t *testing.T) {
	for _, c := range []struct {
		value      document.Number
		unit, want string
	}{
		{0.012345, "s", "12.3 ms"},
		{61.25, "s", "61.2 s"},
		{0.995, "share", "99.5%"},
		{1852.4, "tokens/s", "1852 tok/s"},
		{3e9, "", "3000000000"},
		{0.0000123, "J", "0.0000123 J"},
		{document.Optional[float64](nil), "s", Unknown},
	} {
		Equal(t, c.want, Quantity(c.value, c.unit), c.want)
	}
}
