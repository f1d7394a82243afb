package ui

import (
	"cmp"
	"context"
	"time"

	"github.com/ctl/ctl/internal/system/reword"
)

// Close removes the progress line, prints the JSON document, and waits until all is written or
// ctx ends. It fails if the result was not written, and says so on standard error if it can.
func (u *UI) Close(ctx context.Context) error {
	u.mu.Lock()
	close(u.status.stop)
	u.endStatus()
	isJSON := u.document.wanted && (!u.document.inLines || u.document.failure != failureJSON{})
	if isJSON {
		u.stdout.send(essential, u.encodeDocument(u.document))
	}
	u.mu.Unlock()
	defer u.stdout.queue.close()
	defer u.err.queue.close()

	if err := u.stdout.queue.flush(ctx, essential, note); err != nil {
		return err
	}
	failed := u.stdout.failure()
	// Whoever closes a pipe has read all the text they want, but part of a document is of no use.
	if readerLeft(failed) && !isJSON {
		failed = nil
	}
	if failed != nil {
		u.paragraph(&u.err, red, "error: ", "cannot write the result, though the command was not stopped by that: "+reword.Error(failed))
	}
	err := u.err.queue.flush(ctx, essential, note)
	// A last line of progress is worth only a moment.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = u.side.queue.flush(ctx, progress)
	return cmp.Or(failed, err)
}
