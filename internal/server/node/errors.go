package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9"

	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/system/reword"
)

// Error is a failed request to a node.
type Error struct {
	Addr topology.Addr
	Err  error
}

func (e *Error) Error() string { return e.Addr.String() + ": " + e.cause() }

// cause drops the arguments that a server echoes for a command it lacks, as one may be the password.
func (e *Error) cause() string {
	if e.Err == io.EOF || e.Err == io.ErrUnexpectedEOF { //nolint:errorlint // a wrapped one has words of its own
		return "the server closed the connection"
	}
	message, _, _ := strings.Cut(reword.Error(e.Err), ", with args beginning with")
	return message
}

func (e *Error) Unwrap() error { return e.Err }

func (c *Conn) withAddr(err error) error {
	if err == nil {
		return nil
	}
	return &Error{c.addr, err}
}

type wrongNodeError struct{ want, got topology.NodeID }

func (e *wrongNodeError) Error() string {
	return fmt.Sprintf("node %s answers here, not %s", e.got.Short(), e.want.Short())
}

// IsReply reports whether the server answered with an error.
func IsReply(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

// targetPrefix starts a target's error as MIGRATE relays it.
const targetPrefix = "ERR Target instance replied with error: "

// replyIs reports whether err is an error reply, the node's or its target's, with one of the prefixes.
func replyIs(err error, prefixes ...string) bool {
	reply, ok := errors.AsType[redis.Error](err)
	if !ok {
		return false
	}
	message := strings.TrimPrefix(reply.Error(), targetPrefix)
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(message, p) })
}

func isLoginError(err error) bool {
	return replyIs(err, "NOAUTH", "WRONGPASS", "ERR AUTH", "ERR invalid password", "DENIED") && !isFromTarget(err)
}

func isMissing(err error) bool { return errors.Is(err, redis.Nil) || replyIs(err, "ASK ") }

// isFromTarget reports whether MIGRATE relayed the error from its target.
func isFromTarget(err error) bool {
	reply, ok := errors.AsType[redis.Error](err)
	return ok && strings.HasPrefix(reply.Error(), targetPrefix)
}

// IsDenied reports whether the ACL user lacks a permission.
func IsDenied(err error) bool { return replyIs(err, "NOPERM") }

// IsUnsupported reports whether the server lacks the command, or has had it renamed.
func IsUnsupported(err error) bool {
	return replyIs(err, "ERR unknown command", "ERR unknown subcommand", "ERR Unknown subcommand")
}

// IsUnavailable reports whether the command is denied or unsupported.
func IsUnavailable(err error) bool { return IsDenied(err) || IsUnsupported(err) }

// IsBusyKey reports whether a key of that name already exists at the destination.
func IsBusyKey(err error) bool { return replyIs(err, "BUSYKEY") }

// IsReadOnly reports whether a replica refused a write.
func IsReadOnly(err error) bool { return replyIs(err, "READONLY") }

// IsOutOfMemory reports whether the destination refused a write for lack of memory.
func IsOutOfMemory(err error) bool { return replyIs(err, "OOM") }

// IsWriteRefused reports whether a node turned a write away for its disk's or its replicas' sake.
func IsWriteRefused(err error) bool { return replyIs(err, "MISCONF", "NOREPLICAS") }

// IsTransferCut reports whether a MIGRATE lost its target, which may or may not store the keys.
func IsTransferCut(err error) bool { return replyIs(err, "IOERR") }

// IsUnanswered reports whether a request got no reply at all.
func IsUnanswered(err error) bool {
	_, fromNode := errors.AsType[*Error](err)
	return fromNode && !IsReply(err) && !errors.Is(err, redis.ErrClosed) && !errors.Is(err, ErrLeaseLapsed)
}

// IsPassing reports whether reading the cluster again may explain or outlast the error.
func IsPassing(err error) bool {
	if _, fromNode := errors.AsType[*Error](err); !fromNode || errors.Is(err, redis.ErrClosed) {
		return false
	}
	return !IsReply(err) || replyIs(err,
		"CLUSTERDOWN", "LOADING", "TRYAGAIN", "NOREPLICAS", "MISCONF", "IOERR", "BUSY ", "MASTERDOWN", "ERR max number of clients",
		// What a node says once its role, or a slot's owner, has changed under the request.
		"MOVED", "ASK ", "READONLY", "UNBLOCKED", "REDIRECT", "ERR Please use SETSLOT only with",
		"ERR I'm not the owner", "ERR I'm already the owner", "ERR Target node is not a", "ERR Can't assign hashslot",
		"ERR I don't know about node", "ERR Unknown node",
		// What it says while an atomic migration, or the cleaning up after one, is still going on.
		"ERR Slot ", "ERR another ASM task", "ERR I am already migrating", "ERR There is a pending trim", "ERR trim",
	)
}

// IsTimeout reports whether no reply came in time.
func IsTimeout(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return (ok && netErr.Timeout()) || errors.Is(err, context.DeadlineExceeded)
}

// Cause is what went wrong in a request, without the node's address.
func Cause(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return strings.Replace(err.Error(), e.Addr.String()+": ", "", 1)
	}
	return reword.Error(err)
}

type replyError string

func (e replyError) Error() string { return string(e) }

func (replyError) RedisError() {}

// IsLoading reports whether the node turned a command away because it is loading its data.
func IsLoading(err error) bool { return replyIs(err, "LOADING") }

// IsClosedByPeer reports whether the other end closed the connection before it replied.
func IsClosedByPeer(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}
