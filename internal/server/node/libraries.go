package node

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/redis/go-redis/v9"
)

func readLibraries(reply *redis.Cmd) map[string]string {
	libraries := map[string]string{}
	for _, entry := range array(reply.Val()) {
		library := fields(entry)
		libraries[str(library["library_name"])] = fmt.Sprintf("%x", sha256.Sum256([]byte(str(library["library_code"]))))
	}
	return libraries
}

// LibraryDigests maps each function library's name to a digest of its code.
func (c *Conn) LibraryDigests(ctx context.Context) (map[string]string, error) {
	reply := c.do(ctx, "FUNCTION", "LIST", "WITHCODE")
	return readLibraries(reply), reply.Err()
}

// CopyLibrariesFrom gives the node the function libraries of another.
func (c *Conn) CopyLibrariesFrom(ctx context.Context, source *Conn) error {
	payload, err := source.do(ctx, "FUNCTION", "DUMP").Text()
	if err != nil {
		return err
	}
	return c.do(ctx, "FUNCTION", "RESTORE", payload, "REPLACE").Err()
}
