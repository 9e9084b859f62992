//! Keyboard layouts as grids, from the `symbols` files of xkeyboard-config.

use std::sync::LazyLock;

/// Each row without and with Shift, top row first. A space is no key. Rows are aligned so that the
/// diagonal `1qaz` is one column.
type Rows = &'static [(&'static str, &'static str)];

const US: Rows = &[
    ("`1234567890-=", "~!@#$%^&*()_+"),
    (" qwertyuiop[]\\", " QWERTYUIOP{}|"),
    (" asdfghjkl;'", " ASDFGHJKL:\""),
    (" zxcvbnm,./", " ZXCVBNM<>?"),
];
const UK: Rows = &[
    ("`1234567890-=", "¬!\"£$%^&*()_+"),
    (" qwertyuiop[]", " QWERTYUIOP{}"),
    (" asdfghjkl;'#", " ASDFGHJKL:@~"),
    ("\\zxcvbnm,./", "|ZXCVBNM<>?"),
];
const NORDIC: Rows = &[
    ("§1234567890+", " !\"#¤%&/()=?"),
    (" qwertyuiopå", " QWERTYUIOPÅ"),
    (" asdfghjklöä'", " ASDFGHJKLÖÄ*"),
    ("<zxcvbnm,.-", ">ZXCVBNM;:_"),
];
const SPANISH: Rows = &[
    (" 1234567890'¡", " !\"·$%&/()=?¿"),
    (" qwertyuiop`+", " QWERTYUIOP^*"),
    (" asdfghjklñ ç", " ASDFGHJKLÑ Ç"),
    ("<zxcvbnm,.-", ">ZXCVBNM;:_"),
];
const QWERTZ: Rows = &[
    ("^1234567890ß", "°!\"§$%&/()=?"),
    (" qwertzuiopü+", " QWERTZUIOPÜ*"),
    (" asdfghjklöä#", " ASDFGHJKLÖÄ'"),
    ("<yxcvbnm,.-", ">YXCVBNM;:_"),
];
const AZERTY: Rows = &[
    (" &é\"'(-è_çà)=", " 1234567890°+"),
    (" azertyuiop^$", " AZERTYUIOP £"),
    (" qsdfghjklmù*", " QSDFGHJKLM%"),
    ("<wxcvbn,;:!", ">WXCVBN?./§"),
];
const JCUKEN: Rows = &[
    ("ё1234567890-=", "Ё!\" ;%:?*()_+"),
    (" йцукенгшщзхъ", " ЙЦУКЕНГШЩЗХЪ"),
    (" фывапролджэ", " ФЫВАПРОЛДЖЭ"),
    (" ячсмитьбю.", " ЯЧСМИТЬБЮ,"),
];
/// A telephone's keypad is the mirror image of this, and so has the same walks.
const KEYPAD: Rows = &[(" /*-", ""), ("789+", ""), ("456", ""), ("123", ""), ("0 .", "")];
/// Sequences such as `abcd` and `a1b2c3`.
const ALPHABET: Rows = &[
    ("abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"),
    ("", ""),
    ("0123456789", ")!@#$%^&*("),
    ("", ""),
    ("абвгдежзийклмнопрстуфхцчшщ", "АБВГДЕЖЗИЙКЛМНОПРСТУФХЦЧШЩ"),
];

/// Every layout, with the most common first.
pub static LAYOUTS: LazyLock<[Layout; 9]> = LazyLock::new(|| {
    [US, UK, NORDIC, SPANISH, QWERTZ, AZERTY, JCUKEN, KEYPAD, ALPHABET].map(Layout::new)
});

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Key {
    pub row: i8,
    pub column: i8,
    pub is_shifted: bool,
    pub is_row_start: bool,
}

impl zeroize::DefaultIsZeroes for Key {}

pub struct Layout {
    rows: Rows,
    ascii_keys: [Option<Key>; 128],
}

impl Layout {
    fn new(rows: Rows) -> Self {
        let ascii_keys = std::array::from_fn(|code| find_key(rows, char::from(code as u8)));
        Self { rows, ascii_keys }
    }

    /// Returns the key that produces `character`.
    pub fn get_key(&self, character: char) -> Option<Key> {
        match self.ascii_keys.get(character as usize) {
            Some(key) => *key,
            None => find_key(self.rows, character),
        }
    }
}

fn find_key(rows: Rows, character: char) -> Option<Key> {
    if character == ' ' {
        return None;
    }
    for (row, (unshifted, shifted)) in (0..).zip(rows) {
        for (characters, is_shifted) in [(unshifted, false), (shifted, true)] {
            if let Some(offset) = characters.find(character) {
                let column = characters[..offset].chars().count() as i8;
                return Some(Key { row, column, is_shifted, is_row_start: column <= 1 });
            }
        }
    }
    None
}
