package guard

import (
	"testing"

	"github.com/ctl/ctl/internal/property"
	"github.com/ctl/ctl/internal/slot"
	"github.com/ctl/ctl/internal/topology"
)

func TestPayloadVersions(t *testing.T) {
	server := func(flavor topology.Flavor, version int) *topology.Node {
		n := property.Primary(version, slot.Set{})
		n.Server.Flavor, n.PayloadVersion = flavor, version
		return n
	}
	redis62, redis72, redis74, valkey8, valkey9 := server("redis", 9), server("redis", 11), server("redis", 12), server("valkey", 11), server("valkey", 80)
	for _, test := range []struct {
		from, to *topology.Node
		fits     bool
	}{
		{redis62, redis74, true}, {redis74, redis72, false}, {redis72, valkey9, true}, {redis74, valkey9, false},
		{valkey8, redis74, true}, {valkey9, redis74, false}, {valkey9, valkey8, false}, {valkey9, valkey9, true},
	} {
		if err := RequireCompatible(test.from, test.to); (err == nil) != test.fits {
			t.Errorf("version %d to %s %d: %v", test.from.PayloadVersion, test.to.Server.Flavor, test.to.PayloadVersion, err)
		}
	}
}
