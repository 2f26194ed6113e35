// Package policy reads policy.toml, the only place that tunes what is allowed.
package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"time"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/state"
	"github.com/spark-remote/spark-remote/internal/textfile"
	"github.com/spark-remote/spark-remote/internal/tomlfile"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// Policy is policy.toml, with defaults filled in.
type Policy struct {
	Version      int              `toml:"version"`
	DoctorMaxAge targets.Duration `toml:"doctor_max_age"`

	SHA256 string `toml:"-"` // of the file's bytes
}

// Load returns the defaults if there is no file, and an error if it is broken.
func Load(home state.Home) (Policy, error) {
	policy := Policy{Version: 1, DoctorMaxAge: targets.Duration(15 * time.Minute)}
	path := home.Path("policy.toml")
	data, err := textfile.Read(path, tomlfile.MaxSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Policy{}, fault.New(report.ConfigInvalid, fault.Edit(path), "%v", err)
	}
	sum := sha256.Sum256(data)
	policy.SHA256 = hex.EncodeToString(sum[:])
	if _, err := tomlfile.Decode(path, data, 1, &policy); err != nil {
		return Policy{}, err
	}
	return policy, nil
}
