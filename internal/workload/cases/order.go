package cases

import "math/rand/v2"

// orderStream keeps an order's random numbers apart from those of the lengths and the words.
const orderStream = 1 << 62

// Orders returns the generator for the order of a draw's cases. Nothing is taken in a fixed cycle, since a server can
// fall in with one: with 16 prefixes in turn, round robin over 2 workers sends each prefix to the worker that has it.
func Orders(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, orderStream)) }

// Shuffle puts items in a random order.
func Shuffle[T any](random *rand.Rand, items []T) {
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
}
