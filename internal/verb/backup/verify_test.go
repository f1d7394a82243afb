package backup

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/dev/testbed"
)

func TestVerifierCatchesDamageToARealSnapshot(t *testing.T) {
	server := testbed.Start(t, testbed.Config{Standalone: true})
	server.Do("SET", "key", strings.Repeat("value", 3))
	server.Do("SAVE")
	whole, err := os.ReadFile(filepath.Join(server.Dir, "dump.rdb"))
	if err != nil {
		t.Fatal(err)
	}
	passes := func(rdb []byte) bool {
		v := &verifier{onWrite: func(int) {}}
		for piece := range slices.Chunk(rdb, 7) {
			_, _ = v.Write(piece)
		}
		return v.check("rdb") == nil
	}
	if !passes(whole) {
		t.Fatal("the whole file fails")
	}
	for i := range whole {
		flipped := slices.Clone(whole)
		if flipped[i] ^= 1; passes(flipped) || passes(whole[:i]) {
			t.Errorf("damage at byte %d passes", i)
		}
	}
}
