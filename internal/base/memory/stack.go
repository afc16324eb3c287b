package memory

// GrowStack is for a new goroutine that is about to serve or make a request. Its stack would otherwise be
// doubled several times on the way down, and each copy has to adjust every frame so far.
func GrowStack() { withLargeFrame(false) }

// withLargeFrame needs room for its frame on entry, whether or not it touches it.
//
//go:noinline
func withLargeFrame(touch bool) {
	if touch {
		var frame [32 << 10]byte
		keep(&frame)
	}
}

//go:noinline
func keep(*[32 << 10]byte) {}
