//! Reads the request of the password modify extended operation (RFC 3062).

pub const OID: &[u8] = b"1.3.6.1.4.1.4203.1.11.1";

const SEQUENCE_TAG: u8 = 0x30;
const OLD_PASSWORD_TAG: u8 = 0x81;

/// Returns the field `oldPasswd`, or `None` if it is absent or `request` is malformed.
pub fn find_old_password(mut request: &[u8]) -> Option<&[u8]> {
    let (SEQUENCE_TAG, mut fields) = read_element(&mut request)? else { return None };
    std::iter::from_fn(|| read_element(&mut fields))
        .find_map(|(tag, content)| (tag == OLD_PASSWORD_TAG).then_some(content))
}

/// Consumes one BER element, and returns its tag and its content. Unlike DER, LDAP allows a length
/// that is not in its shortest form.
fn read_element<'a>(input: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    let (&tag, &length_byte) = (input.split_off_first()?, input.split_off_first()?);
    let length = match usize::from(length_byte) {
        length @ ..0x80 => length,
        long_form => input
            .split_off(..long_form - 0x80)?
            .iter()
            .try_fold(0usize, |length, &byte| Some(length.checked_mul(256)? | usize::from(byte)))?,
    };
    Some((tag, input.split_off(..length)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_password_is_found_only_in_a_complete_request() {
        let request = b"\x30\x84\0\0\0\x0e\x80\x01u\x81\x81\x03old\x82\x03new";
        assert_eq!(find_old_password(request), Some(&b"old"[..]));
        for length in 0..request.len() {
            assert_eq!(find_old_password(&request[..length]), None);
        }
        assert_eq!(find_old_password(b"\x30\x05\x82\x03new"), None);
        assert_eq!(find_old_password(&[[0x30, 0x89].as_slice(), &[0xff; 9]].concat()), None);
    }
}
