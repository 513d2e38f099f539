// Command fairway is Fairway with one more source: the inventory at INVENTORY_URL.
package main

import (
	"os"
	"time"

	"github.com/fairway-mesh/fairway/examples/inventory"
	"github.com/fairway-mesh/fairway/pilot"
)

func main() {
	pilot.Main(inventory.Source{URL: os.Getenv("INVENTORY_URL"), Every: 5 * time.Second})
}
