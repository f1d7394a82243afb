//go:build race

package explorer

// The race detector makes an exploration ten times slower, and has only one goroutine to watch.
func init() { racing = true }
