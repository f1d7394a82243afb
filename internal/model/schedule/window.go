package schedule

import "time"

// MostWindowSlots bounds the slots that are open together between two nodes.
const MostWindowSlots = 384

// WindowSlots is how many slots to hand over at once. Every node works through a broadcast for each,
// so their number decides how long clients wait. A slow network needs more of them, or the fixed
// round trips of each window would take most of the time.
func WindowSlots(maxStall, delay time.Duration) int {
	const stallPerSlot, delayPerSlot, fewest = 200 * time.Microsecond, 10 * time.Microsecond, 4
	const mostForDelay = 4 // times as many as the stall alone allows
	forStall := max(maxStall/stallPerSlot, fewest)
	return int(min(max(forStall, delay/delayPerSlot), mostForDelay*forStall, MostWindowSlots))
}
