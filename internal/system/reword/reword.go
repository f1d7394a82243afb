// Package reword puts the errors of Go's libraries into an operator's words.
package reword

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"strings"
)

// Error is err's message, with the part of each library error that it wraps reworded.
func Error(err error) string {
	if plain, ok := own(err); ok {
		return plain
	}
	var wrapped []error
	switch e := err.(type) { //nolint:errorlint // one level at a time
	case interface{ Unwrap() error }:
		wrapped = []error{e.Unwrap()}
	case interface{ Unwrap() []error }:
		wrapped = e.Unwrap()
	}
	message := strings.TrimPrefix(strings.TrimPrefix(err.Error(), "tls: "), "x509: ")
	for _, inner := range wrapped {
		if inner == nil {
			continue
		}
		if at := strings.LastIndex(message, inner.Error()); at >= 0 {
			message = message[:at] + Error(inner) + message[at+len(inner.Error()):]
		}
	}
	return message
}

//nolint:errorlint // Error unwraps, and keeps the words of each level
func own(err error) (plain string, ok bool) {
	switch e := err.(type) {
	case *net.OpError:
		if e.Op == "remote error" { // a TLS alert, which means little without its sender
			return "the server says " + Error(e.Err), true
		}
		return Error(e.Err), true
	case *net.DNSError:
		if e.IsNotFound {
			return "no such host: " + e.Name, true
		}
		return "cannot look up the host " + e.Name, true
	case *os.SyscallError:
		return Error(e.Err), true
	case *fs.PathError:
		return e.Path + ": " + Error(e.Err), true
	case *os.LinkError:
		return e.New + ": " + Error(e.Err), true
	case *tls.CertificateVerificationError:
		return Error(e.Err), true
	case x509.UnknownAuthorityError:
		return "the certificate is signed by an authority that ctl does not trust", true
	case tls.RecordHeaderError:
		return "the reply is not in TLS", true
	case *json.SyntaxError:
		return fmt.Sprintf("the syntax is wrong at byte %d", e.Offset), true
	case *json.UnmarshalTypeError:
		return fmt.Sprintf("the %s at byte %d does not belong there", e.Value, e.Offset), true
	}
	switch err {
	case io.EOF, io.ErrUnexpectedEOF:
		return "the data ended early", true
	case context.DeadlineExceeded, os.ErrDeadlineExceeded:
		return "timed out", true
	case context.Canceled:
		return "stopped", true
	}
	if timeout, ok := err.(net.Error); ok && timeout.Timeout() && err.Error() == os.ErrDeadlineExceeded.Error() { // a dial has a private error for this
		return "timed out", true
	}
	return "", false
}
