#pragma once

namespace tvla {

/// Lets the HDF5 library read arrays that h5py wrote with `compression="lzf"`. Calling it again does nothing.
void register_lzf_filter();

}  // namespace tvla
