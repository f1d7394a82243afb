package usage

import "testing"

func TestOneUnusualMemberDoesNotDecideASize(t *testing.T) {
	const small, huge = 50, 10 << 20
	for _, test := range []struct{ members, hugeAt int64 }{{100, 5}, {10_000, 5}, {10_000, 9000}, {1_000_000, 5}, {1_000_000, 20_000}} {
		estimate := func(samples int64) int64 {
			seen := min(samples, test.members)
			sum := seen * small
			if test.hugeAt < seen {
				sum += huge
			}
			return sum * test.members / seen
		}
		got, want := usualSize(estimate(manyMembers), estimate(2*manyMembers), estimate(3*manyMembers)), test.members*small+huge
		if got < want*3/4 || got > want*5/4 {
			t.Errorf("%+v: got %d, want about %d", test, got, want)
		}
	}
}
