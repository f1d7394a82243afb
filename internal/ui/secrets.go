package ui

import "github.com/ctl/ctl/internal/model/text"

// Hide keeps these passwords out of all that is printed from now on.
func (u *UI) Hide(secrets ...text.Secret) {
	u.mu.Lock()
	defer u.mu.Unlock()
	more := u.secrets.Load().With(secrets...)
	u.secrets.Store(&more)
}

// Scrub hides the passwords in a message. Printing does that too, so only a caller that is about
// to reshape the message needs it.
func (u *UI) Scrub(message string) string { return u.secrets.Load().Hide(message) }
