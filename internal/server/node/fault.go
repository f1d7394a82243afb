package node

import (
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/system/reword"
)

// FaultOf says why a first request to a node failed.
func (p *Pool) FaultOf(err error) *topology.Fault {
	fault := func(kind topology.FaultKind, format string, args ...any) *topology.Fault {
		return &topology.Fault{Kind: kind, Detail: fmt.Sprintf(format, args...)}
	}
	cause, original := reword.Error(err), err
	if e, ok := errors.AsType[*Error](err); ok {
		cause, original = e.cause(), e.Err
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		cause = reword.Error(op)
	}
	viaProxy, isProxyError := errors.AsType[*proxyError](err)
	switch {
	case isProxyError && !IsTimeout(err):
		return fault(topology.Down, "is unreachable (%s)", viaProxy)
	case isLoginError(err), IsDenied(err):
		return fault(topology.LockedOut, "refuses the credentials (%s)", cause)
	case strings.Contains(original.Error(), "tls: "): // most of the package's errors have no type
		return fault(topology.LockedOut, "fails the TLS handshake (%s)", cause)
	case replyIs(err, "LOADING"):
		return fault(topology.Loading, "is still loading its data")
	case replyIs(err, "ERR This instance has cluster support disabled"):
		return fault(topology.Replaced, "is not in cluster mode (cluster-enabled is no)")
	case replyIs(err, "BUSY "):
		return fault(topology.Frozen, "is busy running a script")
	case IsReply(err):
		return fault(topology.Frozen, "answers with an error (%s)", cause)
	case isProxyError:
		return fault(topology.Frozen, "did not answer within %s (%s)", p.ConnectTimeout, viaProxy)
	case IsTimeout(err):
		return fault(topology.Frozen, "did not answer within %s", p.ConnectTimeout)
	case IsClosedByPeer(err):
		return fault(topology.Down, "closes the connection, as it would if only one side used TLS")
	default:
		return fault(topology.Down, "is unreachable (%s)", cause)
	}
}
