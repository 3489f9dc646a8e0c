use crate::EncodeError;

/// Where gatord listens and Arm NN connects: a name in Linux's abstract socket namespace.
pub const DEFAULT_SOCKET_NAME: &str = "gatord_namespace";

/// All of `sun_path` after the NUL that makes it abstract.
const NAME_BYTES: usize = 107;

/// The abstract name to bind or connect to. Arm's programs pad it with NULs to
/// the full size, and the name without them is a different address.
///
/// # Errors
///
/// If the name is empty or has more than 107 bytes.
pub fn padded_socket_name(name: &str) -> Result<[u8; NAME_BYTES], EncodeError> {
    let mut padded = [0; NAME_BYTES];
    let start = padded.get_mut(..name.len()).filter(|start| !start.is_empty());
    start.ok_or(EncodeError::SocketName(name.len()))?.copy_from_slice(name.as_bytes());
    Ok(padded)
}
