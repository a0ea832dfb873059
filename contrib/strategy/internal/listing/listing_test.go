package listing_test

import (
	"reflect"
	"testing"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/strategy/internal/listing"
	"github.com/gohard/go-hard/query"
)

var partlyFree = [][]codec.Amount{{0, 1000, 1000, 500}, {1 << 30}}

func sample(t testing.TB) ([]byte, *query.SubQuery) {
	h, err := codec.Standard().Normalize(codec.NewHost("n", codec.Cores(4, nil), codec.MemoryPool(8<<30)))
	if err != nil {
		t.Fatal(err)
	}
	q, err := query.Compile(query.MustParse("4 x [1 core + 256MiB memory]"), nil)
	if err != nil {
		t.Fatal(err)
	}
	return listing.Encode(codec.Standard(), &h, partlyFree), q.SubQueries()[0]
}

func TestListingSaysWhatIsFreeAndWhatCouldBe(t *testing.T) {
	b, sub := sample(t)
	l := listing.Of(b)
	if got := l.Stock(codec.Standard()).Free; !reflect.DeepEqual(got, partlyFree) {
		t.Errorf("free is %v, want %v", got, partlyFree)
	}
	if p, ok := l.Judge(codec.Standard(), sub, 9); !ok || p.Free != 2 || p.Idle != 4 {
		t.Errorf("the prospect is %+v, %v; want 2 free of 4", p, ok)
	}
}

func FuzzListing(f *testing.F) {
	b, sub := sample(f)
	f.Add(b)
	f.Add(b[:len(b)-3])
	f.Fuzz(func(t *testing.T, b []byte) {
		l := listing.Of(b)
		if p, _ := l.Judge(codec.Standard(), sub, 9); p.Free < 0 || p.Free > 9 || p.Idle > 9 {
			t.Errorf("asked for 9, the prospect is %+v", p)
		}
	})
}
