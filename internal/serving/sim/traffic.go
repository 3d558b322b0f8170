package sim

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"time"
)

// traffic follows the requests in flight, and stretches their times by noise and crowding.
type traffic struct {
	config       Config
	launchFactor float64

	mu       sync.Mutex
	random   *rand.Rand
	admitted int
	inFlight int
	peak     int
}

// ticket is a request's place in the traffic.
type ticket struct {
	number      int
	noiseFactor float64
}

func newTraffic(config Config) *traffic {
	random := rand.New(rand.NewPCG(cmp.Or(config.Seed, rand.Uint64()), 0))
	launchFactor := math.Exp(config.LaunchNoise * random.NormFloat64())
	return &traffic{config: config, launchFactor: launchFactor, random: random}
}

func (t *traffic) enter() ticket {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.admitted++
	t.inFlight++
	if t.inFlight > t.peak {
		t.peak = t.inFlight
		if t.config.Log != nil {
			fmt.Fprintf(t.config.Log, "peak in flight: %d\n", t.peak)
		}
	}
	requestFactor := math.Exp(t.config.RequestNoise * t.random.NormFloat64())
	hostFactor := math.Exp(t.config.HostNoise * hostLevel(time.Now()))
	return ticket{number: t.admitted, noiseFactor: t.launchFactor * requestFactor * hostFactor}
}

// hostPeriod is how long the host takes to reach a speed that has nothing to do with its present one.
const hostPeriod = 250 * time.Millisecond

// hostLevel is standard normal, and a smooth function of the time alone, so that all simulators of a host share it.
func hostLevel(now time.Time) float64 {
	drawn := func(period int64) float64 { return rand.New(rand.NewPCG(uint64(period), 0)).NormFloat64() }
	period, into := now.UnixNano()/int64(hostPeriod), now.UnixNano()%int64(hostPeriod)
	sin, cos := math.Sincos(math.Pi / 2 * float64(into) / float64(hostPeriod))
	return cos*drawn(period) + sin*drawn(period+1)
}

func (t *traffic) leave() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.inFlight--
}

// stretch returns base × noise × (1 + slowdown × the other requests in flight).
func (t *traffic) stretch(base time.Duration, request ticket) time.Duration {
	return time.Duration(float64(base) * request.noiseFactor * t.crowding())
}

func (t *traffic) crowding() float64 {
	// This runs for every token, so the usual case takes no lock.
	if t.config.Slowdown == 0 {
		return 1
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return 1 + t.config.Slowdown*float64(t.inFlight-1)
}

func (t *traffic) peakInFlight() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.peak
}
