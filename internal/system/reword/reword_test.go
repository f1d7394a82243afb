package reword

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"syscall"
	"testing"
)

func TestError(t *testing.T) {
	refused := &net.OpError{Op: "dial", Net: "tcp", Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
	for want, err := range map[string]error{
		"a:1: connection refused":        fmt.Errorf("a:1: %w", refused),
		"timed out":                      &net.OpError{Op: "read", Net: "tcp", Err: os.ErrDeadlineExceeded},
		"key EOF: the data ended early":  fmt.Errorf("key EOF: %w", io.EOF),
		"--cacert: x: permission denied": fmt.Errorf("--cacert: %w", &fs.PathError{Op: "open", Path: "x", Err: syscall.EACCES}),
		"timed out\nconnection refused":  errors.Join(context.DeadlineExceeded, refused),
		"the syntax is wrong at byte 1":  json.Unmarshal([]byte("x"), new(int)),
		"the certificate is signed by an authority that ctl does not trust": &tls.CertificateVerificationError{Err: x509.UnknownAuthorityError{}},
		"the server says bad certificate":                                   &net.OpError{Op: "remote error", Err: tls.AlertError(42)},
		"ERR a server may say EOF or dial tcp":                              errors.New("ERR a server may say EOF or dial tcp"),
	} {
		if got := Error(err); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
