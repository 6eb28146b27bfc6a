//! Gives the library the real one's soname.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libhsa-amd-aqlprofile64.so.1");
}
